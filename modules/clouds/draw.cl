// A work item for each pixel, and a group for each tile of 8 by 8.
__kernel void draw(__global float *picture, __global const Puff *puffs, __global const unsigned *noise,
                   __global const unsigned *map, Shape shape, View view) {
  const Model model = {shape, puffs, noise, map};
  int tile = get_global_id(0) / 64, item = get_global_id(0) % 64, across = (view.width + 7) / 8;
  int column = tile % across * 8 + item % 8, row = tile / across * 8 + item / 8;
  if (column >= view.width || row >= view.height) return;
  Triple colour = pixel_colour(&model, &view, column, row);
  vstore3((float3)(colour.x, colour.y, colour.z), row * view.width + column, picture);
}
