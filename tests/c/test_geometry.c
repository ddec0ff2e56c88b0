// Shapes against closed forms, and meshes against the primitives that they stand for.
#include "support.h"

#include <math.h>

#include "core/memory.h"
#include "geometry/mesh.h"

#define assert_near(actual, expected, tolerance)                                                             \
  do {                                                                                                       \
    double actual_ = (actual), expected_ = (expected);                                                       \
    if (!(fabs(actual_ - expected_) <= (tolerance)))                                                         \
      fail_msg("%s is %g, not %g", #actual, actual_, expected_);                                             \
  } while (0)

// What a test has made, for `clear` to free.
static NeapTensor tensors[400];
static NeapGeometry *shapes[200];
static int tensor_count, shape_count;

static int clear(void **state) {
  (void)state;
  while (tensor_count > 0) neap_release(&tensors[--tensor_count]);
  while (shape_count > 0) neap_geometry_free(shapes[--shape_count]);
  return neap_memory_use().live != 0;
}

static const NeapTensor *numbers(const float *values, int64_t count) {
  assert_ok(neap_from_floats(&tensors[tensor_count], NEAP_SHAPE(count), values));
  return &tensors[tensor_count++];
}

static const NeapGeometry *keep(NeapGeometry *shape) {
  assert_ok(shape);
  return shapes[shape_count++] = shape;
}

#define V(...) numbers((float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / sizeof(float))
#define P(...) ((double[3]){__VA_ARGS__})
#define LIST(type, ...) (const type *[]){__VA_ARGS__}, sizeof((const type *[]){__VA_ARGS__}) / sizeof(void *)
#define MAKE(kind, ...) keep(neap_geometry_primitive("test", kind, LIST(NeapTensor, __VA_ARGS__)))
#define MOVE(shape, kind, ...)                                                                               \
  keep(neap_geometry_transform("test", shape, kind, LIST(NeapTensor, __VA_ARGS__)))
#define JOIN(kind, ...) keep(neap_geometry_combine("test", kind, LIST(NeapGeometry, __VA_ARGS__)))

static double distance_at(const NeapGeometry *shape, const double point[3]) {
  float distance;
  neap_geometry_distances(&distance, shape, point, 0, 1, INFINITY);
  return distance;
}

static void primitives_have_their_exact_distances(void **state) {
  (void)state;
  const struct {
    const NeapGeometry *shape;
    double inside[3], depth, outside[3], distance;
  } cases[] = {
      {MAKE(NEAP_SPHERE, V(1, 2, 3), V(2)), {1.5, 2, 3}, 1.5, {1, 5, 7}, 3},
      {MAKE(NEAP_BOX, V(0, 0, 0), V(4, 2, 6)), {3.5, 1, 3}, 0.5, {5, 4, 8}, 3},
      {MAKE(NEAP_BOX, V(0, 0), V(4, 2)), {2, 1, 9}, 1, {7, 6, 9}, 5},
      {MAKE(NEAP_CAPSULE, V(0, 0, 0), V(0, 3, 4), V(1)), {0.25, 1.5, 2}, 0.75, {0, 6, 8}, 4},
      {MAKE(NEAP_CYLINDER, V(0, 0, 0), V(0, 3, 4), V(1)), {0, 0.3, 0.4}, 0.5, {13, 6, 8}, 13},
      {MAKE(NEAP_CYLINDER, V(0, 0), V(3, 4), V(1)), {1.5, 2}, 1, {-4, 3}, 4},
      {MAKE(NEAP_TORUS, V(0, 1, 0), V(0, 2, 0), V(3), V(1)), {0, 1.5, 3}, 0.5, {0, 5, 0}, 4},
      {MAKE(NEAP_TORUS, V(0, 1), V(0, 1, 0), V(3), V(1)), {0, 4}, 1, {0, 1}, 2},
      {MAKE(NEAP_HALF_SPACE, V(1, 1, 1), V(3, 4, 0)), {-2, -3, 7}, 5, {1, 6, 0}, 4},
  };
  for (int isa = 0; test_use_isa(isa); isa++)
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
      assert_near(distance_at(cases[i].shape, cases[i].inside), -cases[i].depth, 1e-5);
      assert_near(distance_at(cases[i].shape, cases[i].outside), cases[i].distance, 1e-5);
    }
}

// Rows through a cube about the origin, with a band, against single points of a reference without one.
static void assert_rows_match(const NeapGeometry *shape, const NeapGeometry *reference, double tolerance) {
  enum { COUNT = 145 };
  const double band = 0.2, spacing = 1.0 / 32;
  for (int row = 0; row < 19 * 19; row++) {
    int y = row % 19 - 9, z = row / 19 - 9;
    double first[3] = {-2.25, y * 0.25, z * 0.25};
    float distances[COUNT];
    neap_geometry_distances(distances, shape, first, spacing, COUNT, band);
    for (int i = 0; i < COUNT; i++) {
      double exact = distance_at(reference, P(first[0] + i * spacing, first[1], first[2]));
      assert_near(fmin(fmax(distances[i], -band), band), fmin(fmax(exact, -band), band), tolerance);
    }
  }
}

static void a_band_changes_nothing_within_it(void **state) {
  (void)state;
  const NeapGeometry *ring = MAKE(NEAP_TORUS, V(0, 0, 0), V(1, 1, 0), V(1), V(0.4F));
  const NeapGeometry *both = JOIN(NEAP_UNION, ring, MAKE(NEAP_CYLINDER, V(-2, 0, 1), V(1, 1, 1), V(0.3F)));
  const NeapGeometry *cut = JOIN(NEAP_DIFFERENCE, both, MAKE(NEAP_SPHERE, V(0, 0, 1), V(0.5F)));
  const NeapGeometry *shape = JOIN(NEAP_INTERSECTION, cut, MAKE(NEAP_HALF_SPACE, V(0, 0.5F, 0), V(0, 1, 0)));
  shape = MOVE(shape, NEAP_ROTATE_AXIS, V(0.1F, 0, 0), V(1, 2, 3), V(0.7F));
  assert_rows_match(shape, shape, 1e-5);
}

static void an_ellipse_is_right_to_first_order(void **state) {
  (void)state;
  const NeapGeometry *ellipse = MOVE(MAKE(NEAP_SPHERE, V(0, 0), V(1)), NEAP_SCALE, V(0, 0), V(3, 1));
  for (int i = 0; i < 20; i++) {
    double c = cos(i), s = sin(i), off = (i % 2 ? 0.01 : -0.01), slope = hypot(c, 3 * s);
    assert_near(distance_at(ellipse, P(3 * c + off * c / slope, s + off * 3 * s / slope)), off, 1e-4);
  }
}

typedef struct {
  float position[4], velocity[4], orientation[4], angular_velocity[4];
} Motion;

static Motion motion_of(const NeapGeometry *before, const NeapGeometry *now, const NeapGeometry *after,
                        double interval) {
  NeapTensor parts[4] = {0};
  Motion motion = {0};
  float *into[] = {motion.position, motion.velocity, motion.orientation, motion.angular_velocity};
  assert_ok(neap_geometry_motion((NeapTensor *[]){parts, parts + 1, parts + 2, parts + 3}, before, now, after,
                                 interval));
  for (int i = 0; i < 4; i++) {
    for (int j = 0; j < neap_count(&parts[i]); j++) into[i][j] = parts[i].floats[j];
    neap_release(&parts[i]);
  }
  return motion;
}

static void assert_velocity(const NeapGeometry *const at[3], const double point[3],
                            const double expected[3]) {
  double velocity[3];
  neap_geometry_velocity(velocity, at[0], at[1], at[2], 0.5, point);
  for (int axis = 0; axis < 3; axis++) assert_near(velocity[axis], expected[axis], 1e-4);
}

static void each_part_has_its_own_rigid_velocity(void **state) {
  (void)state;
  const NeapGeometry *at[3], *screws[3];
  for (int i = 0; i < 3; i++) {
    float t = 0.25F * (float)(i - 1);
    const NeapGeometry *box = MAKE(NEAP_BOX, V(1, 0, 0), V(2, 1, 1));
    screws[i] = MOVE(MOVE(box, NEAP_ROTATE, V(1, 0, 0), V(2 * t)), NEAP_TRANSLATE, V(0, 0, 3 * t));
    at[i] = JOIN(NEAP_UNION, screws[i], MAKE(NEAP_SPHERE, V(-5, t, 0), V(1 + 2 * t)),
                 MAKE(NEAP_CAPSULE, V(0, 9, 0), V(0, 9 + 2 * cosf(t), 2 * sinf(t)), V(0.5F)));
  }
  assert_velocity(at, P(2, 0.5, 0.5), P(-1, 2, 3));
  assert_velocity(at, P(-6, 0, 0), P(-2, 1, 0));
  assert_velocity(at, P(0.4, 11, 0.1), P(0, -0.1, 2));
  Motion motion = motion_of(screws[0], screws[1], screws[2], 0.5);
  for (int axis = 0; axis < 3; axis++) {
    assert_near(motion.position[axis], P(1.5, 0.5, 0.5)[axis], 1e-6);
    assert_near(motion.velocity[axis], P(-1, 1, 3)[axis], 1e-5);
    assert_near(motion.angular_velocity[axis], P(0, 0, 2)[axis], 1e-5);
  }
  assert_true(neap_geometry_equal(at[1], at[1]) && !neap_geometry_equal(at[0], at[1]));
}

static void a_hemisphere_has_its_centre_at_three_eighths(void **state) {
  (void)state;
  const NeapGeometry *ball = MAKE(NEAP_SPHERE, V(0, 0, 0), V(1));
  const NeapGeometry *half = JOIN(NEAP_DIFFERENCE, ball, MAKE(NEAP_HALF_SPACE, V(0, 0, 0), V(0, 1, 0)));
  half = MOVE(half, NEAP_TRANSLATE, V(0, 1, 0));
  assert_near(motion_of(half, half, half, 0).position[1], 1.375, 1e-3);
}

enum { DIVISIONS = 6, PER_SIDE = 2 * DIVISIONS * DIVISIONS, PER_BOX = 6 * PER_SIDE };
static double soup[2 * PER_BOX][3][3];

// Side 2a + e is at end e of axis a.
static void add_box(int first, const double low[3], const double high[3]) {
  static const int CORNERS[2][3][2] = {{{0, 0}, {1, 0}, {1, 1}}, {{0, 0}, {1, 1}, {0, 1}}};
  for (int i = 0; i < PER_BOX; i++)
    for (int corner = 0; corner < 3; corner++) {
      int axis = i / PER_SIDE / 2, end = i / PER_SIDE % 2, cell = i % PER_SIDE / 2;
      const int *offset = CORNERS[i % 2][end ? corner : 2 - corner];
      int steps[3] = {end * DIVISIONS, cell % DIVISIONS + offset[0], cell / DIVISIONS + offset[1]};
      for (int j = 0, a = axis; j < 3; j++, a = (a + 1) % 3)
        soup[first + i][corner][a] = low[a] + (high[a] - low[a]) * steps[j] / DIVISIONS;
    }
}

static void turn_over(int triangle) {
  for (int axis = 0; axis < 3; axis++) {
    double first = soup[triangle][0][axis];
    soup[triangle][0][axis] = soup[triangle][1][axis];
    soup[triangle][1][axis] = first;
  }
}

static const NeapGeometry *mesh_of(int count, int dim) {
  NeapTensor given = {.doubles = &soup[0][0][0], .type = NEAP_FLOAT64, .shape = NEAP_SHAPE(count, 3, 3)};
  NeapMesh *mesh = neap_mesh_new("test", &given, false);
  assert_ok(mesh);
  NeapMesh *section = dim == 2 ? neap_mesh_section("test", mesh, 0) : NULL;
  const NeapGeometry *shape = keep(neap_geometry_mesh(section ? section : mesh));
  neap_mesh_free(section);
  neap_mesh_free(mesh);
  return shape;
}

// The rows run along the mesh's faces and through its edges and corners.
static void a_mesh_is_its_box_however_its_faces_turn(void **state) {
  (void)state;
  const NeapGeometry *box = MAKE(NEAP_BOX, V(-1.5F, -0.75F, -1), V(1.5F, 0.75F, 0.5F));
  add_box(0, P(-1.5, -0.75, -1), P(1.5, 0.75, 0.5));
  for (int isa = 0; test_use_isa(isa); isa++) assert_rows_match(mesh_of(PER_BOX, 3), box, 1e-5);
  for (int i = 0; i < PER_BOX; i++)
    if (i % 5 != 0) turn_over(i);
  const NeapGeometry *mesh = mesh_of(PER_BOX, 3);
  assert_rows_match(MOVE(mesh, NEAP_ROTATE_QUATERNION, V(0, 0, 0), V(1, 2, 3, 4)),
                    MOVE(box, NEAP_ROTATE_QUATERNION, V(0, 0, 0), V(1, 2, 3, 4)), 1e-5);
  assert_near(motion_of(mesh, mesh, mesh, 0).position[2], -0.25, 1e-6);
  assert_rows_match(mesh_of(PER_BOX, 2), MAKE(NEAP_BOX, V(-1.5F, -0.75F), V(1.5F, 0.75F)), 1e-5);
}

static void a_leaky_mesh_keeps_its_inside(void **state) {
  (void)state;
  const NeapGeometry *box = MAKE(NEAP_BOX, V(-1, -1, -1), V(1, 1, 1));
  add_box(0, P(-1, -1, -1), P(1, 1, 1));
  const NeapGeometry *lidless = mesh_of(PER_BOX - PER_SIDE, 3);
  assert_rows_match(lidless, box, 0.1);
  assert_near(distance_at(lidless, P(0.1, 0.2, 0.95)), -0.05, 2e-3);
  assert_near(distance_at(lidless, P(0.1, 0.2, 1.05)), 0.05, 2e-3);
  assert_near(motion_of(lidless, lidless, lidless, 0).position[2], 0, 2e-3);
  // Shaken apart, no two triangles share a corner.
  for (int i = 0; i < 9 * PER_BOX; i++) soup[i / 9][i / 3 % 3][i % 3] += 1e-3 * sin(i * 12.9898);
  assert_rows_match(mesh_of(PER_BOX, 3), box, 5e-3);
}

static void bodies_that_overlap_or_abut_have_no_wall_between_them(void **state) {
  (void)state;
  for (int overlap = 0; overlap < 2; overlap++) {
    add_box(0, P(-2, -1, -1), P(0, 1, 1));
    add_box(PER_BOX, P(-0.45 * overlap, -0.5, -0.5), P(2, 0.5, 0.5));
    for (int dim = 2; dim <= 3; dim++) {
      const NeapGeometry *mesh = mesh_of(2 * PER_BOX, dim);
      assert_near(distance_at(mesh, P(0, 0.1, 0)), -0.4, 3e-3);
      assert_near(distance_at(mesh, P(0.1, 0.55, 0)), 0.05, 1e-5);
      assert_near(motion_of(mesh, mesh, mesh, 0).position[0], dim == 3 ? -0.6 : -1.0 / 3, 3e-3);
    }
  }
}

static void a_cavity_is_outside(void **state) {
  (void)state;
  add_box(0, P(-2, -2, -2), P(2, 2, 2));
  add_box(PER_BOX, P(-1, -1, -1), P(1, 1, 1));
  for (int i = PER_BOX; i < 2 * PER_BOX; i++) turn_over(i);
  const NeapGeometry *hollow = mesh_of(2 * PER_BOX, 3);
  assert_near(distance_at(hollow, P(0.25, 0, 0)), 0.75, 1e-6);
  assert_near(distance_at(hollow, P(1.25, 0, 0)), -0.25, 1e-6);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_teardown(primitives_have_their_exact_distances, clear),
      cmocka_unit_test_teardown(a_band_changes_nothing_within_it, clear),
      cmocka_unit_test_teardown(an_ellipse_is_right_to_first_order, clear),
      cmocka_unit_test_teardown(each_part_has_its_own_rigid_velocity, clear),
      cmocka_unit_test_teardown(a_hemisphere_has_its_centre_at_three_eighths, clear),
      cmocka_unit_test_teardown(a_mesh_is_its_box_however_its_faces_turn, clear),
      cmocka_unit_test_teardown(a_leaky_mesh_keeps_its_inside, clear),
      cmocka_unit_test_teardown(bodies_that_overlap_or_abut_have_no_wall_between_them, clear),
      cmocka_unit_test_teardown(a_cavity_is_outside, clear),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
