// Pictures in full colour. A picture is float32 [height, width, 3]: sRGB from 0 to 1, with its top row first.
// Fields are plain float32 tensors in a frame's layout, [(z,) y, x] with row 0 at the bottom, and must be
// finite. Nothing here is recorded on the tape.
#pragma once

#include "core/tensor.h"
#include "render/colours.h"

enum { NEAP_LARGEST_PICTURE = 8192 };

// Numbers from `low` to `high` take the colours of a map, and those beyond take its ends.
typedef struct {
  NeapColourMap map;
  double low, high;
} NeapColouring;

// A field on a plane, interpolated smoothly.
typedef struct {
  const NeapTensor *values;
  NeapColouring colouring;
  const NeapTensor *solid;    // each cell's covered fraction, or NULL
  const NeapTensor *velocity; // [y, x, 2] at cell centres, for streamlines; or NULL
  double low[2], high[2];     // the part that is shown, in cells
} NeapPlane;

bool neap_draw_plane(NeapTensor *out, const NeapPlane *plane, int width, int height);

// Angles are in degrees. At azimuth 0 one looks along -z, and at 90 along -x; at elevation 90, down.
typedef struct {
  double azimuth, elevation;
} NeapBearing;

// A box of smoke, fire and solids on a floor. Each field may be NULL, though not all, and they have one
// shape.
typedef struct {
  const NeapTensor *density;
  double extinction;       // per cell, at a density of 1. Negative densities count as 0
  float albedo[3];         // linear, of smoke that has no tint
  const NeapTensor *tint;  // colours the smoke
  NeapColouring colouring; // of the tint

  const NeapTensor *temperature; // in kelvin over `ambient`; it glows as a black body
  const NeapTensor *flame;       // from 0 to 1: where it does so. Without it, everywhere
  double ambient, hottest;       // kelvin; the second over the first, for which `emission` holds
  double emission;               // radiance per cell, where 1 is about white

  const NeapTensor *solid; // each cell's covered fraction

  NeapBearing camera, sun; // the sun is at least 10 degrees up
  double zoom;             // at 1 the box fills the picture
  bool turntable;          // frame the box so that it fits at every azimuth
  double sunlight;         // 1 by day; less lets a fire show
} NeapSmokeBox;

// The width of a picture of the box, over its height.
double neap_volume_aspect(NeapShape cells, NeapBearing camera, bool turntable);

bool neap_draw_volume(NeapTensor *out, const NeapSmokeBox *volume, int width, int height);

typedef struct {
  const char *title, *note;       // on the left and on the right
  const NeapColouring *colouring; // for a bar, or NULL
  bool is_dark;
} NeapLegend;

// The picture over a strip that holds the legend. A narrow one is widened to fit it.
bool neap_add_legend(NeapTensor *out, const NeapTensor *picture, const NeapLegend *legend);

// For the functions above. An absent field passes.
bool neap_require_field(const char *what, const NeapTensor *field, NeapShape shape);
bool neap_require_colouring(const NeapColouring *colouring);
bool neap_new_picture(NeapTensor *out, int width, int height);
