// The two passes over a strip of a picture, of `height` rows from `top`. `stretches` holds the near and the
// far end of each tile's rays.

__kernel void scout_tiles(__global float2 *stretches, __global const Puff *puffs,
                          __global const unsigned *noise, __global const unsigned *map, Shape shape,
                          View view, int top, int height) {
  const Model model = {shape, puffs, noise, map};
  int tile = get_global_id(0), across = (view.width + TILE - 1) / TILE;
  if (tile / across * TILE >= height) return;
  Cone cone = cone_of(&model, &view, tile % across * TILE, top + tile / across * TILE);
  while (cone.moves) scout(&cone, &model, &view);
  stretches[tile] = (float2)(cone.near, cone.far);
}

__kernel void draw_pixels(__global const float2 *stretches, __global const Puff *puffs,
                          __global const unsigned *noise, __global const unsigned *map, Shape shape,
                          View view, int top, int height, __global float *picture) {
  const Model model = {shape, puffs, noise, map};
  int tile = get_global_id(0) / (TILE * TILE), pixel = get_global_id(0) % (TILE * TILE),
      across = (view.width + TILE - 1) / TILE;
  int column = tile % across * TILE + pixel % TILE, row = tile / across * TILE + pixel / TILE;
  if (column >= view.width || row >= height) return;
  PuffSet set = {{0}};
  Triple direction = direction_of(&view, column, top + row);
  Ray ray = ray_of(&model, &view, &set, direction, stretches[tile].x, stretches[tile].y);
  Quad light = quad(triple(0, 0, 0), 0);
  while (goes_on(&ray)) {
    while (march(&ray, &view, sample_ray(&ray, &model, &view, &set))) continue;
    Quad taken = take_light(&ray, &model, &view);
    light = quad(triple_add(light.v, taken.v), light.w + taken.w);
  }
  Triple colour = pixel_colour(&model, &view, column, top + row, light);
  vstore3((float3)(colour.x, colour.y, colour.z), row * view.width + column, picture);
}
