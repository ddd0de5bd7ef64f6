// `tex`, `tld4` and `txq` in every geometry, format, filter and address mode.
#include "image.cuh"
#include <string>

enum Geometry { LINE, PLANE, VOLUME, LINES, PLANES, PITCHED, GEOMETRIES };
const int AXES[] = {1, 2, 3, 1, 2, 2};
const int POINTS = 96;

const Format FORMATS[] = {
    FLOATS,
    {cudaChannelFormatKindFloat, 16, false},
    {cudaChannelFormatKindUnsigned, 8, true},
    {cudaChannelFormatKindSigned, 8, true},
    {cudaChannelFormatKindUnsigned, 16, true},
    {cudaChannelFormatKindSigned, 16, true},
    BYTES,
    {cudaChannelFormatKindSigned, 8, false},
    {cudaChannelFormatKindUnsigned, 16, false},
    {cudaChannelFormatKindSigned, 16, false},
    {cudaChannelFormatKindUnsigned, 32, false},
    INTS,
};

// A kernel that reads only the first channels gets other code.
template <int USED, class T> __device__ T first_of(T texel) {
  return {texel.x, USED > 1 ? texel.y : 0, USED > 2 ? texel.z : 0, USED > 3 ? texel.w : 0};
}

template <int USED, class T>
__global__ void sample(cudaTextureObject_t texture, Geometry geometry, float3 *points, T *out) {
  float3 p = points[threadIdx.x];
  out[threadIdx.x] = first_of<USED>(geometry == LINE     ? tex1D<T>(texture, p.x)
                                    : geometry == VOLUME ? tex3D<T>(texture, p.x, p.y, p.z)
                                    : geometry == LINES  ? tex1DLayered<T>(texture, p.x, p.z)
                                    : geometry == PLANES ? tex2DLayered<T>(texture, p.x, p.y, p.z)
                                                         : tex2D<T>(texture, p.x, p.y));
}

template <int USED, class T> __global__ void fetch(cudaTextureObject_t texture, T *out) {
  out[threadIdx.x] = first_of<USED>(tex1Dfetch<T>(texture, (int)threadIdx.x - 3));
}

// A texture object over a copy of an image.
struct Texture {
  cudaResourceDesc resource = {};
  cudaTextureObject_t handle;

  Texture(const Image &image, Geometry geometry, unsigned flags = 0) {
    if (geometry == PITCHED) {
      auto &memory = resource.res.pitch2D;
      resource.resType = cudaResourceTypePitch2D;
      memory = {nullptr, image.description(), (size_t)image.sizes[0], (size_t)image.sizes[1], 0};
      size_t row = image.row_bytes();
      CUDA(cudaMallocPitch(&memory.devPtr, &memory.pitchInBytes, row, memory.height));
      CUDA(cudaMemcpy2D(memory.devPtr, memory.pitchInBytes, image.bytes.data(), row, row,
                        memory.height, cudaMemcpyHostToDevice));
    } else {
      resource = resource_of(image.to_array(AXES[geometry], flags));
    }
    CUDA(cudaCreateTextureObject(&handle, &resource, &image.sampler, nullptr));
  }
  ~Texture() {
    CUDA(cudaDestroyTextureObject(handle));
    bool is_array = resource.resType == cudaResourceTypeArray;
    CUDA(is_array ? cudaFreeArray(resource.res.array.array)
                  : cudaFree(resource.res.pitch2D.devPtr));
  }
};

// Requires that each channel of each result is within `error` of expected(index, channel).
template <class F>
void compare(const std::string &what, const Image &image, const DeviceArray<uint4> &results,
             double error, F expected) {
  std::vector<uint4> all = results.read();
  for (size_t i = 0; i < all.size(); i++)
    for (int channel = 0; channel < image.channels; channel++) {
      unsigned bits = (&all[i].x)[channel];
      float real;
      memcpy(&real, &bits, 4);
      bool is_signed = image.format.kind == cudaChannelFormatKindSigned;
      double whole = is_signed ? (double)(int)bits : bits;
      expect_near(what.c_str(), i, image.format.gives_floats() ? real : whole, expected(i, channel),
                  error);
    }
}

// An odd number of 4096ths from `low` to `high`: scaling it is exact, and no rounding has a tie.
float between(int low, int high) {
  return low + (random_bits() % ((high - low) * 4096) | 1) / 4096.0f;
}

std::vector<float3> points_for(const Image &image, int axes) {
  std::vector<float3> points(POINTS);
  for (int i = 0; i < POINTS; i++) {
    for (int axis = 0; axis < axes; axis++) {
      float &x = (&points[i].x)[axis];
      if (image.sampler.normalizedCoords)
        x = i % 2 ? between(0, 1) : i % 8 ? between(-3, 4) : between(-2000, 2000);
      else if (i < 2)
        x = i ? 1e30f : -1e30f;
      else
        x = i % 4 ? between(-1, image.sizes[axis] + 1) : (int)(random_bits() % 16) / 2.0f - 0.5f;
    }
    if (axes < 3)
      points[i].z = random_bits() % (image.sizes[2] + 1);
  }
  return points;
}

template <int USED = 4>
void check_sampling(Geometry geometry, Format format, int channels, bool is_linear,
                    bool is_normalised, int first_mode, int width = 7) {
  int axes = AXES[geometry];
  bool has_slices = geometry == VOLUME || geometry == LINES || geometry == PLANES;
  Image image(format, channels, {width, axes > 1 ? 5 : 1, has_slices ? 3 : 1});
  image.sampler.filterMode = (cudaTextureFilterMode)is_linear;
  image.sampler.normalizedCoords = is_normalised;
  for (int axis = 0; axis < 3; axis++)
    image.sampler.addressMode[axis] = (cudaTextureAddressMode)((first_mode + axis) % 4);
  for (int channel = 0; channel < 4; channel++) {
    int whole = 11 + channel;
    image.sampler.borderColor[channel] = (channel + 1) / 4.0f;
    if (!format.gives_floats())
      memcpy(&image.sampler.borderColor[channel], &whole, 4);
  }
  Texture texture(image, geometry);
  std::vector<float3> points = points_for(image, axes);
  DeviceArray<float3> on_device(points);
  DeviceArray<uint4> results(POINTS);
  if (format.gives_floats())
    sample<USED><<<1, POINTS>>>(texture.handle, geometry, on_device, (float4 *)results.pointer);
  else
    sample<4><<<1, POINTS>>>(texture.handle, geometry, on_device, results.pointer);

  char what[100];
  snprintf(what, sizeof what,
           "geometry %d, kind %d, %d x %d bits, linear %d, normalised %d, mode %d", geometry,
           format.kind, channels, format.bits, is_linear, is_normalised, first_mode);
  // A few roundings of the largest texel. A weight that is off by 1/256 does far more.
  double largest = format.reads_fractions ? 1 : format.bits == 16 ? 32 : 128;
  compare(what, image, results, is_linear ? largest * 4e-7 : 0, [&](int i, int channel) {
    float3 p = points[i];
    return channel < USED ? image.sample(channel, axes, {p.x, p.y, p.z}) : 0;
  });
}

// The filter and the address mode must make no difference.
template <int USED> void check_linear_memory(Format format, int channels) {
  Image image(format, channels, {37, 1, 1});
  image.sampler.filterMode = (cudaTextureFilterMode)format.gives_floats();
  image.sampler.addressMode[0] = cudaAddressModeClamp;
  DeviceArray<uint8_t> memory(image.bytes);
  cudaResourceDesc resource = {};
  resource.resType = cudaResourceTypeLinear;
  resource.res.linear = {memory.pointer, image.description(), memory.count};
  cudaTextureObject_t texture;
  CUDA(cudaCreateTextureObject(&texture, &resource, &image.sampler, nullptr));
  DeviceArray<uint4> results(44);
  if (format.gives_floats())
    fetch<USED><<<1, 44>>>(texture, (float4 *)results.pointer);
  else
    fetch<USED><<<1, 44>>>(texture, results.pointer);
  compare("fetched", image, results, 0, [&](int i, int channel) {
    return i < 3 || i >= 40 || channel >= USED ? 0 : image.texel(channel, i - 3, 0, 0);
  });
  CUDA(cudaDestroyTextureObject(texture));
}

template <int CHANNEL>
__global__ void gather(cudaTextureObject_t texture, float3 *points, float4 *out) {
  out[threadIdx.x] =
      tex2Dgather<float4>(texture, points[threadIdx.x].x, points[threadIdx.x].y, CHANNEL);
}

template <int CHANNEL> void check_gathering() {
  Image image(FLOATS, 4, {7, 5, 1});
  image.sampler.addressMode[0] = cudaAddressModeClamp;
  image.sampler.addressMode[1] = cudaAddressModeBorder;
  Texture texture(image, PLANE, cudaArrayTextureGather);
  std::vector<float3> points = points_for(image, 2);
  DeviceArray<float3> on_device(points);
  DeviceArray<uint4> results(POINTS);
  gather<CHANNEL><<<1, POINTS>>>(texture.handle, on_device, (float4 *)results.pointer);
  compare("gathered", image, results, 0, [&](int i, int corner) {
    auto first = [](double x) { return std::floor(std::round(x * 256) / 256 - 0.5); };
    double x = first(points[i].x) + (corner == 1 || corner == 2);
    return image.at(CHANNEL, 2, {x, first(points[i].y) + (corner < 2), 0});
  });
}

#define OUTPUTS(v) "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)

// Forms that CUDA C++ cannot write. The texture has layers of 7 by 5, which wrap along x.
__global__ void rare_forms(cudaTextureObject_t t, float4 *out, uint32_t *words) {
  float x = 1.5f / 7, y = 2.5f / 5;
  asm("tex.a2d.v4.f32.f32 {%0,%1,%2,%3}, [%4, {1,%5,%6,%6}], {-3,1};"
      : OUTPUTS(out[0])
      : "l"(t), "f"(x), "f"(y));
  asm("tex.a2d.v4.f32.s32 {%0,%1,%2,%3}, [%4, {2,4,3,0}];" : OUTPUTS(out[1]) : "l"(t));
  asm("tld4.g.a2d.v4.f32.f32 {%0,%1,%2,%3}, [%4, {2,%5,%6,%6}], {1,-2};"
      : OUTPUTS(out[2])
      : "l"(t), "f"(x + 0.05f), "f"(y + 0.05f));
  out[3] = tex2DLayeredLod<float4>(t, x, y, 1, 2.0f);
  asm("{ .reg .pred p; tex.a2d.v2.f16x2.f32 {%0,%1}|p, [%3, {0,%4,%5,%5}]; selp.b32 %2, 1, 0, p; }"
      : "=r"(words[0]), "=r"(words[1]), "=r"(words[2])
      : "l"(t), "f"(x), "f"(y));
#define QUERY(index, name) asm("txq." name ".b32 %0, [%1];" : "=r"(words[index]) : "l"(t))
  QUERY(3, "width");
  QUERY(4, "height");
  QUERY(5, "array_size");
  QUERY(6, "normalized_coords");
}

void check_rare_forms() {
  Image image({cudaChannelFormatKindFloat, 16, false}, 4, {7, 5, 3});
  image.sampler.normalizedCoords = 1;
  Texture texture(image, PLANES);
  DeviceArray<uint4> results(4);
  DeviceArray<uint32_t> words(7);
  rare_forms<<<1, 1>>>(texture.handle, (float4 *)results.pointer, words);
  compare("rare form", image, results, 0, [&](int i, int c) {
    double forms[] = {image.texel(c, 5, 3, 1), image.texel(c, 4, 3, 2),
                      image.texel(1, 2 + (c == 1 || c == 2), c < 2, 2), image.texel(c, 1, 2, 1)};
    return forms[i];
  });
  uint32_t expected[] = {0, 0, 1, 7, 5, 3, 1};
  memcpy(expected, &image.bytes[(2 * 7 + 1) * 8], 8);
  words.expect("word", [&](int i) { return expected[i]; });
}

// Without filtering a texel keeps its bits, and with it a neighbour of weight 0 does not count.
void check_special_values() {
  const uint32_t bits[] = {0x7fa12345, 0x80000000, 0x00000001, 0x7f800000, 0x3f800000, 0xffffffff};
  Image image(FLOATS, 1, {6, 1, 1});
  memcpy(image.bytes.data(), bits, sizeof bits);
  std::vector<float3> centres;
  for (int i = 0; i < 6; i++)
    centres.push_back({i + 0.5f, 0, 0});
  DeviceArray<float3> points(centres);
  DeviceArray<uint4> results(6);
  for (cudaTextureFilterMode filter : {cudaFilterModePoint, cudaFilterModeLinear}) {
    image.sampler.filterMode = filter;
    Texture texture(image, LINE);
    sample<1><<<1, 6>>>(texture.handle, LINE, points, (float4 *)results.pointer);
    std::vector<uint4> texels = results.read();
    for (int i = 0; i < 6; i++)
      if (filter == cudaFilterModePoint || i == 4)
        EXPECT_EQ(texels[i].x, bits[i]);
  }
}

int main() {
  int turn = 0;
  for (int geometry = 0; geometry < GEOMETRIES; geometry++)
    for (int settings = 0; settings < 16; settings++, turn++) {
      bool is_linear = settings & 8;
      Format format = FORMATS[random_bits() % (is_linear ? 6 : 12)];
      check_sampling((Geometry)geometry, format, 1 << turn % 3, is_linear, settings & 4,
                     settings & 3);
    }
  for (Format format : FORMATS)
    for (int channels : {1, 2, 4}) {
      check_sampling(PLANE, format, channels, false, false, 3);
      check_linear_memory<1>(format, channels);
      check_linear_memory<2>(format, channels);
      check_linear_memory<4>(format, channels);
    }
  for (int geometry = 0; geometry < GEOMETRIES; geometry++)
    for (int channels : {1, 2, 4}) {
      check_sampling<1>((Geometry)geometry, FLOATS, channels, true, turn % 2, turn % 4);
      check_sampling<2>((Geometry)geometry, FLOATS, channels, true, turn % 2, (turn + 1) % 4);
      check_sampling<4>((Geometry)geometry, FLOATS, channels, true, turn % 2, (turn + 2) % 4);
      turn++;
    }
  for (int mode = 0; mode < 4; mode++)
    check_sampling(PLANE, FLOATS, 1, true, true, mode, 1);
  check_gathering<0>();
  check_gathering<2>();
  check_gathering<3>();
  check_rare_forms();
  check_special_values();
  return finish();
}
