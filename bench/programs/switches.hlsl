typedef unsigned int uint;
typedef vector<uint, 3> uint3;
template <typename T> T max(T a, T b) { return a < b ? b : a; }
template <typename T> T min(T a, T b) { return a < b ? a : b; }
[[vk::binding(0)]] RWStructuredBuffer<uint> work : register(u0);
[[vk::binding(1)]] RWStructuredBuffer<uint> in_ : register(u1);
[[vk::binding(2)]] RWStructuredBuffer<uint> out_ : register(u2);

[noinline] uint fn0(uint h, uint v0) {
  bool p0 = h * 0x63683bb9u < 0x80000000u;
  uint trips = 0u;
  uint dice = 1023u;
  h = (h - v0 + 168u) * 0x85ebca6bu;
  switch ((h >> 22) % 2u) {
    case 1u:
      v0 = h;
      v0 = v0 + v0 % 0xa01e70b7u + h;
      break;
    default:
      v0 += v0;
      h = (h + 539u) * 0xc2b2ae35u;
      if ((h >> 22) < 1024u) {
        v0 = h;
      } else {
        for (;;) {
          v0 += v0;
          v0 += v0 ^ 0x2d846f17u;
        }
      }
      break;
  }
  h = ((h + 83u) * 31u + (v0 - 29u)) * 31u + (uint)p0;
  return h;
}

[shader("compute")] [numthreads(64, 1, 1)]
void main(uint3 thread : SV_DispatchThreadID) {
  if (thread.x >= work[0]) return;
  uint id = work[thread.x + 3u];
  uint h = in_[id * 2u];
  uint v0 = in_[id * 2u + 1u];
  bool p0 = h * 0xb0f8d169u < 0x80000000u;
  out_[id * 4u + 3u] = v0;
  h = (h + 853u) * 0x9e3779b1u;
  switch ((h >> 22) % 2u) {
    case 1u: {
      v0 = h;
      h = (h + 418u) * 0x2c9277b5u;
      if ((h >> 22) >= 1024u) {
        h += v0;
        v0 += 65u;
        return;
      }
      v0 += v0 % max(h, 1u);
      uint i1 = 0u;
      uint n2 = h & 3u;
      while (true) {
        v0 += v0 | h;
        if (i1 >= n2) break;
        v0 += i1;
        v0 = p0 ? v0 : v0;
        i1++;
      }
      v0 = max(v0, h);
      h = (h + 486u) * 0xc2b2ae35u;
      switch (((h >> 22) % 8u) * 1000u) {
        case 1000u: case 3000u:
          v0 += v0 | 0x1ff80b0au;
          v0 += v0 - 4u;
          break;
        case 2000u:
          v0 ^= 114u;
          break;
        case 7000u: {
          p0 = false;
          uint i0 = 0u;
          do {
            v0 += v0 * 2u;
            out_[id * 4u + 2u] = v0;
            h ^= v0;
            v0 += i0;
            v0 += v0 ^ 0x80000000u;
            i0++;
          } while (i0 < 3u);
          v0 += v0;
          h = (h + 936u) * 0x2c9277b5u;
          switch (((h >> 22) % 3u) * 1000u) {
            case 2000u:
              p0 = false;
            case 1000u:
              p0 = h < v0;
              break;
            default:
              v0 += v0;
              p0 = v0 == 0x701b3578u;
              break;
          }
          v0 = v0 + (v0 >> 1) + 14u;
          break;
        }
        case 6000u:
          v0 = fn0(h, h);
          p0 = true;
          h = (h + 547u) * 0x9e3779b1u;
          switch ((h >> 22) % 5u) {
            case 1u: case 2u:
              v0 = p0 ? v0 : v0;
              break;
            default:
              v0 += max(v0, 0x896ab037u);
            case 0u: case 3u:
              v0 = h;
              break;
          }
          v0 += v0 >> (h & 31u);
          v0 += v0 ^ 0xc17a8380u;
        case 5000u:
          p0 = h < v0;
        default:
          v0 = h;
        case 0u:
          out_[id * 4u + 1u] = v0;
          h ^= v0;
          break;
      }
      h = h - v0 + v0;
      break;
    }
    default:
      v0 += v0;
      break;
  }
  out_[id * 4u] = ((h + 52u) * 31u + v0) * 31u + (uint)p0;
}
