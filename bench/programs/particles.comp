#version 450
// A particle step with a histogram. `sweep` has the loop of SPIRV-Tools issue 5815, for which
// `spirv-opt -O` 2023.1 makes the flags 0.
layout(local_size_x = 16) in;

struct Particle { vec3 position; float mass; vec3 velocity; uint state; };
layout(std430, binding = 0) buffer Particles { Particle particles[]; };
layout(std430, binding = 1) buffer Cells { uint counts[8]; uint total; uint flags[]; } cells;
layout(std140, set = 1, binding = 0) uniform Scene { mat4 view; vec4 planes[3]; } scene;
layout(push_constant) uniform Step { uint count; int passes; float time; float drag; } pc;

shared uint sums[16];

uint mixed(uint x) {
  x ^= x >> 16; x *= 0x7feb352du;
  x ^= x >> 15; x *= 0x846ca68bu;
  return x ^ (x >> 16);
}

int sweep(int passes) {
  int base = 0, hit = 0, flags = 0;
  for (int i = 0; i < passes; i++) {
    if (base != 0) { if (base != 0) continue; break; }
    else { flags = base; for (int j = 0; j < 3; j++) hit = 4; flags = hit | flags; }
  }
  return flags;
}

void advance(inout Particle p) {
  vec3 pull = (scene.view * vec4(p.position, 1.0)).xyz;
  p.velocity += (pull * p.mass - p.velocity * pc.drag) * pc.time;
  p.position += p.velocity * pc.time;
  for (int k = 0; k < 3; k++) {
    float depth = max(dot(scene.planes[k].xyz, p.position) + scene.planes[k].w, 0.0);
    p.position -= depth * scene.planes[k].xyz;
  }
  switch (p.state & 3u) {
    case 0u: p.state = mixed(p.state + pc.count); break;
    case 1u: p.state = bitfieldReverse(p.state);
    case 2u: p.state += uint(bitCount(p.state)); break;
    default: p.mass = clamp(p.mass, 0.25, 2.0);
  }
}

void main() {
  uint id = gl_GlobalInvocationID.x, lane = gl_LocalInvocationID.x, weight = 0u;
  if (id < pc.count) {
    Particle p = particles[id];
    advance(p);
    particles[id] = p;
    weight = min(p.state, 255u);
    atomicAdd(cells.counts[mixed(p.state) & 7u], 1u);
    cells.flags[id] = uint(sweep(pc.passes)) + (weight << 8);
  }
  sums[lane] = weight;
  barrier();
  for (uint stride = 8u; stride > 0u; stride >>= 1) {
    if (lane < stride) sums[lane] += sums[lane + stride];
    barrier();
  }
  if (lane == 0u) atomicAdd(cells.total, sums[0]);
}
