// Shapes in 2D and 3D, as signed distances: negative inside, in the units of their parameters.
//
// A NeapGeometry is a shape as placed at one moment. It is immutable, and the functions that only read it are
// thread-safe unless they say otherwise. Points have three coordinates; in 2D the third is ignored.
#pragma once

#include "core/tensor.h"

typedef struct NeapGeometry NeapGeometry;
typedef struct NeapMesh NeapMesh;

// Making shapes, on the main thread. Each result has one owner, and needs none of its arguments to live on.
// NULL is a failure, in the name of `who`. Parameters are float32 tensors, and stay on the tape.

typedef enum {
  NEAP_SPHERE,     // center, radius
  NEAP_BOX,        // min, max
  NEAP_CAPSULE,    // from, to, radius
  NEAP_CYLINDER,   // from, to, radius; in 2D a rectangle at any angle
  NEAP_TORUS,      // center, axis, radius, tube radius; in 2D a ring, whatever the axis
  NEAP_HALF_SPACE, // a point on its surface, the outward normal
  NEAP_PRIMITIVE_COUNT
} NeapPrimitiveKind;

typedef enum { NEAP_UNION, NEAP_INTERSECTION, NEAP_DIFFERENCE, NEAP_BOOLEAN_COUNT } NeapBoolean;

typedef enum {
  NEAP_TRANSLATE,         // offset
  NEAP_ROTATE,            // pivot, angle; about z
  NEAP_ROTATE_AXIS,       // pivot, axis, angle
  NEAP_ROTATE_QUATERNION, // pivot, wxyz
  NEAP_SCALE,             // pivot, one factor or one for each axis
  NEAP_TRANSFORM_COUNT
} NeapTransform;

// The first parameter's length is the number of axes.
NeapGeometry *neap_geometry_primitive(const char *who, NeapPrimitiveKind kind,
                                      const NeapTensor *const *parameters, int count);

// A difference takes all the others from the first.
NeapGeometry *neap_geometry_combine(const char *who, NeapBoolean operation, const NeapGeometry *const *parts,
                                    int count);

NeapGeometry *neap_geometry_transform(const char *who, const NeapGeometry *geometry, NeapTransform kind,
                                      const NeapTensor *const *parameters, int count);

// Removes an owner, which neap_retain adds. The second is for NEAP_OBJECTS.
void neap_geometry_free(NeapGeometry *geometry);
void neap_geometry_release(void *geometry);

// Reading them.

int neap_geometry_dim(const NeapGeometry *geometry);

// A box that holds the shape. It may be infinite, or empty, with `low` above `high`. In 2D, z runs from 0 to
// 0.
void neap_geometry_bounds(const NeapGeometry *geometry, double low[3], double high[3]);

// The distances of `count` points, which follow `first` along x at intervals of `spacing`. Within `band` of
// the surface they are exact, except that a boolean gives a lower bound where its parts meet, and that a
// shape scaled unequally is right to first order. Beyond `band`, only the sign and a magnitude of at least
// `band` are promised.
void neap_geometry_distances(float *distances, const NeapGeometry *geometry, const double first[3],
                             double spacing, int count, double band);

// The distance at a point, with the unit normal from differences of about `step`: the plane that touches the
// shape at its nearest place.
double neap_geometry_tangent(double normal[3], const NeapGeometry *geometry, const double point[3],
                             double step);

// The distances of points, [..., dim], in a tensor without that last axis. For the main thread.
bool neap_geometry_sample(NeapTensor *out, const NeapGeometry *geometry, const NeapTensor *points);

// The velocity of the material at a point in or near the shape, from the same shape placed `interval` seconds
// apart, before and after `now` (either may be `now` itself). It is that of the part which decides the
// distance there, so parts can move separately. A rigid motion, of less than half a turn, gives exactly a
// rigid field; a primitive that changes size adds its surface's motion along the normal. A placement that is
// made of other parts than `now` counts as `now`.
void neap_geometry_velocity(double velocity[3], const NeapGeometry *before, const NeapGeometry *now,
                            const NeapGeometry *after, double interval, const double point[3]);

// The motion of a shape as a whole: the place and velocity of its centre of mass (of an unbounded or empty
// shape, its first part's centre), its orientation and its angular velocity. In 2D the last two are scalars,
// and in 3D the orientation is wxyz. Takes placements as neap_geometry_velocity does. For the main thread.
bool neap_geometry_motion(NeapTensor *const out[4], const NeapGeometry *before, const NeapGeometry *now,
                          const NeapGeometry *after, double interval);

// Whether `to` is `from` moved rigidly, with no part more than about `slack` out of place. If so, `map` gets
// the rotation, with the translation as its last column.
bool neap_geometry_rigid_map(double map[3][4], const NeapGeometry *from, const NeapGeometry *to,
                             double slack);

// Whether two shapes are made of the same parts in the same places.
bool neap_geometry_equal(const NeapGeometry *a, const NeapGeometry *b);

// Gradients.

// One tensor that depends on all the parameters, for NEAP_INPUTS. The functions below add to its gradient.
const NeapTensor *neap_geometry_parameters(const NeapGeometry *geometry);

// Of `seed` times the distance at a point. Adds to `by_point` too, unless that is NULL.
void neap_geometry_distance_adjoint(float *gradient, double *by_point, const NeapGeometry *geometry,
                                    const double point[3], double seed);

// The gradient of one component of the velocity at a point.
typedef struct {
  double point[3], seed;
  int axis;
} NeapVelocitySeed;

// The placements, and their gradients, are those before, now and after.
bool neap_geometry_velocity_adjoint(float *const gradients[3], const NeapGeometry *const placements[3],
                                    double interval, const NeapVelocitySeed *seeds, int64_t count);
