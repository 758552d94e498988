"""Writes compute shaders of random expressions, for the instructions that the generator lacks."""

import re
from random import Random

FORMS = {
    "u": """U+U; U-U; U*U; U&U; U|U; U^U; ~U; U/(U|1u); U%(U|1u); U<<(U&31u); U>>(U&31u); uint(I);
        min(U,U); max(U,U); clamp(U,3u,900u); bitfieldReverse(U); bitfieldExtract(U,3,9);
        bitfieldInsert(U,U,5,7); B?U:U; uint(abs(F)); floatBitsToUint(f[3]); packUnorm4x8(V);
        packSnorm2x16(V.xy); packHalf2x16(V.zw); uint((uint64_t(U)*uint64_t(U))>>29)""",
    "i": """I+I; I*I; -I; I/((I&255)+1); (I&4095)%((I&15)+1); I>>(U&31u); int(U); abs(I); sign(I);
        min(I,I); max(I,I); clamp(I,-9,77); bitCount(U); findLSB(U); findMSB(U); findMSB(I);
        bitfieldExtract(I,2,11); int(F); B?I:I""",
    "f": """F+F; F-F; F*F; F/F; -F; mod(F,F); float(I&1023); float(U); abs(F); sign(F); floor(F);
        ceil(F); trunc(F); round(F); roundEven(F); fract(F); min(F,F); max(F,F); clamp(F,-1.0,2.5);
        mix(F,F,F); step(F,F); smoothstep(-1.0,3.0,F); fma(F,F,F); sqrt(abs(F)); exp(F); exp2(F);
        inversesqrt(abs(F)); log(abs(F)); log2(abs(F)); pow(abs(F),F); sin(F); cos(F); tan(F);
        asin(F); acos(F); atan(F); atan(F,F); sinh(F); cosh(F); tanh(F); asinh(F); acosh(F);
        atanh(F); radians(F); degrees(F); ldexp(F,I&7); dot(V,V); length(V); distance(V,V); V[U&3u];
        B?F:F; float(double(F)*double(F))""",
    "v": """V+V; V*V; V*F; V/F; V.wzyx; vec4(F,F,V.xy); M*V; V*M; M[U&3u]; normalize(V); abs(V);
        max(V,F); reflect(V,V); refract(V,V,F); faceforward(V,V,V); vec4(cross(V.xyz,V.xyz),F);
        mix(V,V,lessThan(V,V)); unpackUnorm4x8(U); unpackSnorm4x8(U); unpackSnorm2x16(U).xyxy;
        unpackUnorm2x16(U).xyxy; unpackHalf2x16(U).xyxy""",
    "m": "M*M; M*F; M+M; transpose(M); outerProduct(V,V)",
    "b": "U<U; I<=I; U==U; F<F; F>=F; F!=F; !B; B^^B; any(lessThan(V,V)); all(equal(V,V))",
}
"""Expressions of each type. A capital letter stands for another expression of that type."""
_LEAVES = {
    "u": "u[{0}]",
    "i": "i[{0}]",
    "f": "f[{0}]",
    "v": "v[{0}]",
    "m": "m{1}",
    "b": "u[{0}]<8u",
}
HEAD = """#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : enable
layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Words { uint u[8]; int i[8]; float f[8]; };
layout(std140, set = 1, binding = 3) uniform Vectors { vec4 v[8]; layout(row_major) mat4 m0; };
layout(push_constant) uniform Pushed { mat4 m1; };
layout(std430, binding = 1) buffer Out { uint ou[64]; int oi[64]; float of[64]; vec4 ov[64]; };
"""


def forms(type_: str, is_wide: bool) -> list[str]:
    """With `is_wide`, they include those that need 64-bit types, which SwiftShader lacks."""
    every = [form.strip() for form in FORMS[type_].split(";")]
    return [form for form in every if is_wide or not re.search("64|double", form)]


def filled(form: str, rng: Random, depth: int, is_wide: bool) -> str:
    def operand(match: re.Match[str]) -> str:
        type_ = match[0].lower()
        if depth == 0 or rng.random() < 0.3:
            return f"({_LEAVES[type_].format(rng.randrange(8), rng.randrange(2))})"
        return f"({filled(rng.choice(forms(type_, is_wide)), rng, depth - 1, is_wide)})"

    return re.sub(r"\b[UIFVMB]\b", operand, form)


def random_shader(seed: int, statements: int = 6) -> str:
    rng, is_wide = Random(seed), seed % 4 == 0
    lines = [
        f"  o{type_}[{k}] = {filled(rng.choice(forms(type_, is_wide)), rng, 2, is_wide)};\n"
        for type_ in "uifv"
        for k in range(statements)
    ]
    return f"{HEAD}void main() {{\n{''.join(lines)}}}\n"
