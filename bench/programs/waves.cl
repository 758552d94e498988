// A tiled stencil with a periodic source.
typedef struct { int width, height; float damping; double phase; } Grid;

static int wrap(int x, int n) { return x < 0 ? x + n : x >= n ? x - n : x; }
static float at(global const float *u, Grid g, int x, int y) {
  return u[wrap(y, g.height) * g.width + wrap(x, g.width)];
}
static float laplace(global const float *u, Grid g, int x, int y) {
  float sum = -4 * at(u, g, x, y);
  for (int k = 0; k < 4; k++) sum += at(u, g, x + (k == 0) - (k == 1), y + (k == 2) - (k == 3));
  return sum;
}
static double pulse(double phase, int step) { return __builtin_sin(phase * step) / (1 + step); }
static float source(Grid g, int x, int y, int step) {
  return x == g.width / 2 && y == g.height / 2 ? (float)pulse(g.phase, step) : 0;
}

kernel void advance(global float *next, global const float *now, Grid g, int step) {
  local float tile[64];
  int lane = __builtin_amdgcn_workitem_id_x(), y = __builtin_amdgcn_workgroup_id_x();
  for (int x = lane; x < g.width; x += 64) {
    tile[lane] = laplace(now, g, x, y) + source(g, x, y, step);
    __builtin_amdgcn_s_barrier();
    float before = next[y * g.width + x];
    next[y * g.width + x] = g.damping * (2 * at(now, g, x, y) - before + tile[lane ^ 1]);
  }
}

kernel void clear(global float *u, int count) {
  for (int i = __builtin_amdgcn_workitem_id_x(); i < count; i += 64) u[i] = 0;
}
