#include "render/camera.h"

#include <math.h>

#include "core/simd.h"
#include "render/medium.h"

// From the eye to the centre, in diagonals; and around the box.
static const float DISTANCE = 2.4F, MARGIN = 1.03F;

static NeapCamera aim(NeapShape cells, NeapBearing bearing) {
  NeapCamera camera = {.low = {INFINITY, INFINITY}, .high = {-INFINITY, -INFINITY}};
  float size[3] = {(float)cells.size[2], (float)cells.size[1], (float)cells.size[0]};
  camera.distance = DISTANCE * sqrtf(neap_inner(size, size));
  neap_bearing_vector(camera.back, bearing);
  neap_bearing_vector(camera.right, (NeapBearing){bearing.azimuth + 90, 0});
  neap_bearing_vector(camera.up, (NeapBearing){bearing.azimuth, bearing.elevation + 90});
  for (int axis = 0; axis < 3; axis++)
    camera.eye[axis] = size[axis] / 2 + camera.back[axis] * camera.distance;
  for (int corner = 0; corner < 8; corner++) {
    float to[3];
    for (int axis = 0; axis < 3; axis++) to[axis] = (corner >> axis & 1 ? size[axis] : 0) - camera.eye[axis];
    for (int i = 0; i < 2; i++) {
      float place = neap_inner(to, i ? camera.up : camera.right) / -neap_inner(to, camera.back);
      camera.low[i] = neap_minf(camera.low[i], place), camera.high[i] = neap_maxf(camera.high[i], place);
    }
  }
  return camera;
}

NeapCamera neap_frame_box(NeapShape cells, NeapBearing bearing, bool turntable) {
  NeapCamera camera = aim(cells, bearing);
  for (int azimuth = 0; turntable && azimuth < 180; azimuth += 5) {
    NeapCamera other = aim(cells, (NeapBearing){azimuth, bearing.elevation});
    for (int i = 0; i < 2; i++) {
      camera.low[i] = azimuth ? neap_minf(camera.low[i], other.low[i]) : other.low[i];
      camera.high[i] = azimuth ? neap_maxf(camera.high[i], other.high[i]) : other.high[i];
    }
  }
  return camera;
}

double neap_volume_aspect(NeapShape cells, NeapBearing camera, bool turntable) {
  NeapCamera framed = neap_frame_box(cells, camera, turntable);
  return (framed.high[0] - framed.low[0]) / (framed.high[1] - framed.low[1]);
}

float neap_pixel_side(const NeapCamera *camera, double zoom, int width, int height) {
  return MARGIN / (float)zoom *
         neap_maxf((camera->high[0] - camera->low[0]) / (float)width,
                   (camera->high[1] - camera->low[1]) / (float)height);
}

float neap_tone(double radiance) {
  double shown = 1 - exp(-1.25 * radiance);
  return (float)(shown < 0.0031308 ? 12.92 * shown : 1.055 * pow(shown, 1 / 2.4) - 0.055);
}
