"""What `cuda` and `wgpu` share: thousands of diverging instances, against the CPU's results."""
