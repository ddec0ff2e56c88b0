// The two passes over a strip of a picture, of `height` rows from `top`, where a row of blocks starts.

// What a tile's rays may meet.
typedef struct {
  float near, far;
  PuffSet set;
} Stretch;

__kernel void scout_tiles(__global Stretch *stretches, __global const Puff *puffs,
                          __global const unsigned *noise, __global const unsigned *map, Shape shape,
                          View view, int top, int height) {
  const Model model = {shape, puffs, noise, map};
  int tile = get_global_id(0), across = (view.width + TILE - 1) / TILE;
  if (tile / across * TILE >= height) return;
  int left = tile % across * TILE, first = tile / across * TILE;
  Cone cone = cone_of(&model, &view, left, top + first);
  while (cone.moves) scout(&cone, &model, &view);
  Stretch stretch = {cone.near, cone.far, {{0}}};
  for (int row = first; !shape.is_map && row < min(first + TILE, height); row++)
    for (int column = left; column < min(left + TILE, view.width); column++)
      ray_of(&model, &view, &stretch.set, direction_of(&view, column, top + row), cone.near, cone.far);
  stretches[tile] = stretch;
}

// A ray's steps depend on the puffs in its set. So all rays of a block share one, as on the processor.
static PuffSet set_of_block(__global const Stretch *stretches, int width, int height, int column, int row) {
  PuffSet set = {{0}};
  int left = column - column % BLOCK_WIDTH, top = row - row % BLOCK_HEIGHT,
      across = (width + TILE - 1) / TILE;
  for (int y = top; y < min(top + BLOCK_HEIGHT, height); y += TILE)
    for (int x = left; x < min(left + BLOCK_WIDTH, width); x += TILE)
      for (int i = 0; i < PUFF_WORDS; i++)
        set.words[i] |= stretches[y / TILE * across + x / TILE].set.words[i];
  return set;
}

__kernel void draw_pixels(__global const Stretch *stretches, __global const Puff *puffs,
                          __global const unsigned *noise, __global const unsigned *map, Shape shape,
                          View view, int top, int height, __global float *picture) {
  const Model model = {shape, puffs, noise, map};
  int tile = get_global_id(0) / (TILE * TILE), pixel = get_global_id(0) % (TILE * TILE),
      across = (view.width + TILE - 1) / TILE;
  int column = tile % across * TILE + pixel % TILE, row = tile / across * TILE + pixel / TILE;
  if (column >= view.width || row >= height) return;
  PuffSet set = {{0}};
  Triple direction = direction_of(&view, column, top + row);
  Ray ray = ray_of(&model, &view, &set, direction, stretches[tile].near, stretches[tile].far);
  if (!shape.is_map && goes_on(&ray)) set = set_of_block(stretches, view.width, height, column, row);
  Quad light = quad(triple(0, 0, 0), 0);
  while (goes_on(&ray)) {
    while (march(&ray, &view, sample_ray(&ray, &model, &view, &set))) continue;
    Quad taken = take_light(&ray, &model, &view);
    light = quad(triple_add(light.v, taken.v), light.w + taken.w);
  }
  Triple colour = pixel_colour(&model, &view, column, top + row, light);
  vstore3((float3)(colour.x, colour.y, colour.z), row * view.width + column, picture);
}
