// A camera that frames a box of cells, for this module alone. Lengths are in cells, from the box's low
// corner.
#pragma once

#include "render/picture.h"

typedef struct {
  float eye[3], right[3], up[3], back[3];
  float distance;        // from the eye to the box's centre
  float low[2], high[2]; // of the box's outline, on the plane at distance 1
} NeapCamera;

// `cells` is [z, y, x]. On a turntable, the outline holds the box at every azimuth.
NeapCamera neap_frame_box(NeapShape cells, NeapBearing bearing, bool turntable);

// On the plane at distance 1.
float neap_pixel_side(const NeapCamera *camera, double zoom, int width, int height);

// The sRGB value that the film gives a radiance.
float neap_tone(double radiance);

static inline float neap_inner(const float a[3], const float b[3]) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}
