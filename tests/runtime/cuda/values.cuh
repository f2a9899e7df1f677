#include <cuda_bf16.h>
#include <cuda_fp16.h>

static_assert(alignof(float4) == 16 && alignof(float2) == 8 && alignof(float3) == 4 && sizeof(float3) == 12, "");
static_assert(alignof(char4) == 4 && alignof(short4) == 8 && alignof(double2) == 16 && alignof(longlong2) == 16, "");

__device__ bool near(double value, double expected) { return fabs(value - expected) <= 4e-15 * fabs(expected); }

__global__ void integers() {
  EXPECT(__popc(0xf0f0) == 8 && __clz(0) == 32 && __clz(1) == 31 && __clzll(1) == 63 && __ffs(0) == 0 && __ffs(8) == 4);
  EXPECT(__brev(1) == 0x80000000 && __brevll(6) == 0x6000000000000000ull);
  EXPECT(__byte_perm(0x33221100, 0x77665544, 0x0257) == 0x00225577);
  EXPECT(__funnelshift_l(0x80000000, 1, 33) == 3 && __funnelshift_r(2, 1, 1) == 0x80000001 && __funnelshift_rc(2, 1, 40) == 1);
  EXPECT(__mul24(0x1ffffff, 3) == -3 && __umul24(0x1000002, 3) == 6 && __umulhi(1u << 31, 6) == 3 && __mulhi(-1, 1) == -1);
  EXPECT(__sad(2, 7, 1) == 6 && __rhadd(1, 2) == 2 && __dp4a(0x01ff0203, 0x01010101, 10) == 15);
  EXPECT(__vadd4(0xff0100ff, 0x01010101) == 0x00020100 && __vaddus4(0xff0100ff, 0x01010101) == 0xff0201ff);
  EXPECT(__vabs2(0x8000ffff) == 0x80000001 && __vabsss2(0x8000ffff) == 0x7fff0001 && __vsadu4(0x0a000005, 0x00030001) == 17);
  EXPECT(__vcmplts4(0xff000100, 0x00000200) == 0xff00ff00 && __vsetltu4(0xff000100, 0x00000200) == 0x00000100);
  EXPECT(__vimax3_s32(-15, 8, 5) == 8 && __viaddmax_s32_relu(-5, 6, -2) == 1 && __vimax3_u16x2(0x00050002, 0x00070004, 0x00020006) == 0x00070006);
  EXPECT(min(-1, 1u) == 1 && max(-1, 1) == 1 && max(2.5f, 1.0) == 2.5 && min(NAN, 1.0f) == 1 && min(size_t(3), size_t(2)) == 2);
}

__global__ void reals(float one) {
  EXPECT(rsqrtf(4) == 0.5f && rsqrt(16.0) == 0.25 && sizeof(rsqrt(one)) == 4 && sizeof(sqrt(one)) == 4 && abs(-1.5f) == 1.5f);
  EXPECT(sinpi(1e15) == 0 && cospi(0.5) == 0 && sinpif(1.5f) == -1 && near(sinpi(1 / 6.0), 0.5) && norm3d(2, 3, 6) == 7);
  EXPECT(near(erfinv(0.5), 0.4769362762044699) && near(erfinv(-0.1), -0.08885599049425769) && isinf(erfinv(1.0)));
  EXPECT(near(erfcinv(1e-100), 15.065574702592647) && near(normcdfinv(0.975), 1.959963984540054) && normcdf(0.0) == 0.5);
  EXPECT(near(erfcx(1.0), 0.427583576155807) && near(erfcx(1000.0), 0.0005641893014533876));
  EXPECT(__saturatef(2) == 1 && __saturatef(NAN) == 0 && __expf(0) == 1 && __float_as_int(one) == 0x3f800000);
  EXPECT(__float2int_rn(2.5f) == 2 && __float2int_ru(2.1f) == 3 && __float2int_rd(-2.1f) == -3 && __float2int_rz(3e10f) == INT_MAX);
  EXPECT(__float2uint_rn(-3) == 0 && __float2int_rn(NAN) == 0 && __int2float_ru(16777217) == 16777218.0f);
  EXPECT(__fadd_ru(one, 1e-20f) == 1 + 0x1p-23f && __fadd_rn(one, 1e-20f) == 1 && __fdiv_rd(one, 3) < __fdiv_ru(one, 3));
}

__global__ void halves() {
  EXPECT(__half_as_ushort(__float2half(1)) == 0x3c00 && __half_as_ushort(__float2half(65504)) == 0x7bff);
  EXPECT(__half_as_ushort(__float2half(65520)) == 0x7c00 && __half_as_ushort(__float2half_rz(1e9f)) == 0x7bff);
  EXPECT(__half2float(__float2half(2049)) == 2048 && __half2float(__float2half(2051)) == 2052 && __half2float(__float2half_ru(2049)) == 2050);
  EXPECT(__half_as_ushort(__float2half(0x1p-24f)) == 1 && __half_as_ushort(__float2half(0x1p-25f)) == 0);
  for (unsigned bits = 0; bits <= 0x7c00; bits++)
    EXPECT(__half_as_ushort(__float2half(-__half2float(__ushort_as_half(bits)))) == (bits | 0x8000));
  EXPECT(__half2float(__float2half(2048) + __float2half(1)) == 2048 && __hlt(__float2half(1), __float2half(2)));
  EXPECT(__high2float(__hfma2(__floats2half2_rn(1, 2), __float2half2_rn(3), __float2half2_rn(1))) == 7);
  EXPECT(__bfloat16_as_ushort(__float2bfloat16(1)) == 0x3f80 && __bfloat162float(__float2bfloat16(257)) == 256);
}

void values() {
  integers<<<1, 1>>>();
  reals<<<1, 1>>>(1);
  halves<<<1, 1>>>();
}
