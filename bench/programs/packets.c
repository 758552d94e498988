// A packet filter: parsing, checksums and a small flow table.
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;

struct header { u8 version, flags; u16 length; u32 source, target; int offset; };
struct flow { u32 key, packets; long bytes; int drift; u8 history[16]; };
struct table { struct flow flows[32]; int used; u32 seed; };

static u32 rotate(u32 x, int by) { return x << by | x >> (32 - by); }
static u32 mix(u32 a, u32 b) { return rotate(a ^ b * 0x9e3779b1u, 13) * 5 + 7; }
static int distance(int a, int b) { int d = a - b; return d < 0 ? -d : d; }

static int bits(u32 x) {
  int n = 0;
  while (x) { x &= x - 1; n++; }
  return n;
}

static u32 checksum(const u16 *words, int count) {
  u32 sum = 0;
  for (int i = 0; i < count; i++) sum += words[i];
  return (sum >> 16) + (sum & 0xffff);
}

static struct flow *find(struct table *t, const struct header *h) {
  u32 key = mix(mix(t->seed, h->source), h->target);
  for (int i = 0; i < t->used; i++)
    if (t->flows[i].key == key) return &t->flows[i];
  if (t->used == 32) return 0;
  struct flow *f = &t->flows[t->used++];
  for (int i = 0; i < 16; i++) f->history[i] = 0;
  f->key = key;
  return f;
}

int filter(struct table *t, const struct header *h, const u16 *payload) {
  switch (h->version) {
  case 4: if (h->length < 20) return -1; break;
  case 6: if (bits(h->flags) > 3) return -2; break;
  default: return -3;
  }
  struct flow *f = find(t, h);
  if (!f) return -4;
  f->bytes += h->length;
  f->history[f->packets++ & 15] = (u8)checksum(payload, h->length / 2);
  f->drift = distance(f->drift, h->offset) / (t->used - 40);
  return f->drift > 100;
}
