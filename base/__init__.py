"""What every package needs once: errors, files, text, child processes and TOML records."""
