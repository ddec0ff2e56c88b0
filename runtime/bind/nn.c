// The operations behind the layers.
#include "bind/bind.h"
#include "bind/modules.h"
#include "core/simd.h"
#include "nn/batch_norm.h"
#include "nn/convolution.h"
#include "nn/curl.h"
#include "nn/dropout.h"
#include "nn/upsample.h"
#include "nn/warp.h"

static int small_count(lua_State *L, int index, const char *what) {
  return (int)neap_max(0, neap_min(bind_integer(L, index, what), INT32_MAX));
}

static int convolve(lua_State *L) {
  const NeapTensor *input = bind_tensor(L, 1, "convolve: the input");
  const NeapTensor *weight = bind_tensor(L, 2, "convolve: the weight"), *bias = bind_test_tensor(L, 3);
  NeapConvolution options = {.stride = small_count(L, 4, "convolve: the stride"),
                             .upsample = lua_toboolean(L, 5),
                             .rectify = lua_toboolean(L, 6),
                             .slope = (float)lua_tonumber(L, 6),
                             .bfloat16 = lua_toboolean(L, 7)};
  return bind_return(L, neap_convolve(bind_push_tensor(L), input, weight, bias, options), 1);
}

static int upsample(lua_State *L) {
  const NeapTensor *x = bind_tensor(L, 1, "upsample: the input");
  int factor = small_count(L, 2, "upsample: the factor");
  NeapInterpolation interpolation = lua_toboolean(L, 3) ? NEAP_LINEAR : NEAP_NEAREST;
  return bind_return(L, neap_upsample(bind_push_tensor(L), x, factor, interpolation), 1);
}

static int curl(lua_State *L) {
  const NeapTensor *potential = bind_tensor(L, 1, "curl: the input");
  bool staggered = lua_toboolean(L, 2);
  return bind_return(L, neap_curl(bind_push_tensor(L), potential, staggered), 1);
}

static int warp(lua_State *L) {
  const NeapTensor *x = bind_tensor(L, 1, "warp: the input");
  const NeapTensor *displacement = bind_tensor(L, 2, "warp: the displacement");
  return bind_return(L, neap_warp(bind_push_tensor(L), x, displacement), 1);
}

static int batch_norm(lua_State *L) {
  const NeapTensor *x = bind_tensor(L, 1, "batch_norm: the input");
  const NeapTensor *weight = bind_tensor(L, 2, "batch_norm: the weight"),
                   *bias = bind_tensor(L, 3, "batch_norm: the bias");
  float epsilon = (float)bind_number(L, 4, "batch_norm: epsilon");
  if (!lua_isnoneornil(L, 5)) {
    const NeapTensor *mean = bind_tensor(L, 5, "batch_norm: the mean"),
                     *variance = bind_tensor(L, 6, "batch_norm: the variance");
    return bind_return(L, neap_batch_norm_held(bind_push_tensor(L), mean, variance, x, weight, bias, epsilon),
                       1);
  }
  NeapTensor *out = bind_push_tensor(L), *mean = bind_push_tensor(L), *variance = bind_push_tensor(L);
  return bind_return(L, neap_batch_norm(out, mean, variance, x, weight, bias, epsilon), 3);
}

static int dropout(lua_State *L) {
  const NeapTensor *x = bind_tensor(L, 1, "dropout: the input");
  double rate = bind_number(L, 2, "dropout: the rate");
  return bind_return(L, neap_dropout(bind_push_tensor(L), x, bind_random_stream(L), rate), 1);
}

int bind_open_nn(lua_State *L) {
  return bind_module(L, (luaL_Reg[]){{"convolve", convolve},
                                     {"upsample", upsample},
                                     {"curl", curl},
                                     {"warp", warp},
                                     {"batch_norm", batch_norm},
                                     {"dropout", dropout},
                                     {0}});
}
