#version 450
// Layered terrain with fog.
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform sampler2D layers[4];
layout(binding = 4) uniform Scene { vec4 sun; vec4 fog; float heights[4]; uint mask; int octaves; };

float hash(vec2 p) { return fract(sin(dot(p, vec2(12.9, 78.2))) * 43758.5); }
float noise(vec2 p) {
  float sum = 0.0, weight = 0.5;
  for (int i = 0; i < octaves; i++) { sum += weight * hash(floor(p)); p *= 2.0; weight *= 0.5; }
  return sum;
}
float sharpness(vec2 uv) { return clamp(1.0 - textureQueryLod(layers[0], uv).x, 0.0, 1.0); }
vec3 layer(int index, vec2 uv) {
  if ((mask >> index & 1u) == 0u) return vec3(0.0);
  return texture(layers[index], uv).rgb * mix(1.0, noise(uv * 8.0), sharpness(uv));
}
vec3 ground(vec3 p) {
  vec3 sum = vec3(0.0);
  for (int i = 0; i < 4; i++) {
    float share = smoothstep(heights[i] - 1.0, heights[i], p.y);
    if (share < 0.01) continue;
    sum = mix(sum, layer(i, p.xz), share);
  }
  return sum;
}
void main() {
  float light = max(dot(normalize(normal), sun.xyz), 0.1);
  vec3 lit = ground(position) * light * sun.w;
  if (fog.w > 0.0) lit = mix(lit, fog.rgb, 1.0 - exp(-fog.w * length(position)));
  colour = vec4(lit, 1.0);
}
