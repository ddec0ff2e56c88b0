// A shape's centre of mass c, by the midpoint rule with each cell's covered share from its distance d. Where
// the surface moves,
//
//   δc = -∮ (x - c) δd dS / volume

#include "geometry/parameters.h"

enum { MOST = 256 };

typedef struct {
  Vector low;
  double spacing;
  int counts[3];
} Lattice;

// False if the shape has no bounds.
static bool find_lattice(Lattice *lattice, const NeapGeometry *geometry) {
  int dim = geometry->dim;
  *lattice = (Lattice){.low = geometry->nodes->low, .counts = {1, 1, 1}};
  Vector extent = minus(geometry->nodes->high, lattice->low);
  double volume = 1, longest = 0;
  for (int axis = 0; axis < dim; axis++) {
    if (!(extent.at[axis] > 0 && extent.at[axis] < INFINITY)) return false;
    volume *= extent.at[axis];
    longest = fmax(longest, extent.at[axis]);
  }
  lattice->spacing = fmax(pow(volume, 1.0 / dim) / (dim == 2 ? 96 : 40), longest / (MOST - 3));
  for (int axis = 0; axis < dim; axis++) {
    lattice->counts[axis] = (int)(extent.at[axis] / lattice->spacing) + 3;
    lattice->low.at[axis] += (extent.at[axis] - (lattice->counts[axis] - 1) * lattice->spacing) / 2;
  }
  return true;
}

// Sets the covered shares of a row of cells, and returns the centre of the first.
static Vector cover_row(float shares[MOST], const NeapGeometry *geometry, const Lattice *lattice, int row) {
  int y = row % lattice->counts[1], z = row / lattice->counts[1];
  Vector first = plus(lattice->low, times(vector(0, y, z), lattice->spacing));
  neap_geometry_distances(shares, geometry, first.at, lattice->spacing, lattice->counts[0], lattice->spacing);
  float per_spacing = (float)(1 / lattice->spacing);
  for (int i = 0; i < lattice->counts[0]; i++) {
    float share = 0.5F - shares[i] * per_spacing;
    shares[i] = share < 0 ? 0 : share > 1 ? 1 : share;
  }
  return first;
}

static const Node *first_leaf(const NeapGeometry *geometry) {
  const Node *leaf = geometry->nodes;
  while (leaf->span > 1) leaf++;
  return leaf;
}

static Vector own_center(const Node *leaf) {
  return leaf->mesh ? leaf->mesh->center : leaf->primitive.center;
}

// Returns how many cells are covered. With none, the centre is that of the first leaf.
static double integrate(Vector *center, Lattice *lattice, const NeapGeometry *geometry) {
  const Node *leaf = first_leaf(geometry);
  *center = map_point(&leaf->to_world, own_center(leaf));
  bool is_known = leaf == geometry->nodes && (!leaf->mesh || leaf->mesh->has_center);
  if (is_known || !find_lattice(lattice, geometry)) return 0;
  Vector moment = {0};
  double mass = 0;
  for (int row = 0; row < lattice->counts[1] * lattice->counts[2]; row++) {
    float shares[MOST];
    Vector first = cover_row(shares, geometry, lattice, row);
    double covered = 0, arm = 0;
    for (int i = 0; i < lattice->counts[0]; i++) covered += shares[i], arm += (double)shares[i] * i;
    mass += covered;
    moment = plus(moment, plus(times(first, covered), vector(arm * lattice->spacing, 0, 0)));
  }
  if (mass > 0) *center = vector(moment.x / mass, moment.y / mass, geometry->dim == 3 ? moment.z / mass : 0);
  return mass;
}

Vector neap_base_center(const NeapGeometry *geometry) {
  NeapGeometry *base = (NeapGeometry *)base_of(geometry);
  if (!base->has_center) integrate(&base->center, &(Lattice){0}, base);
  base->has_center = true;
  return base->center;
}

void neap_base_center_adjoint(float *gradient, const NeapGeometry *geometry, Vector seed) {
  const NeapGeometry *base = base_of(geometry);
  Vector center;
  Lattice lattice = {0};
  double mass = integrate(&center, &lattice, base);
  if (mass == 0) {
    const Node *leaf = first_leaf(base);
    float *row = leaf_row(gradient, base, leaf);
    add_to_map(row, seed, own_center(leaf));
    for (int axis = 0; axis < 3; axis++)
      row[CENTER_AT + axis] += (float)map_transposed(&leaf->to_world, seed).at[axis];
    return;
  }
  for (int row = 0; row < lattice.counts[1] * lattice.counts[2]; row++) {
    float shares[MOST] = {0};
    Vector point = cover_row(shares, base, &lattice, row);
    for (int i = 0; i < lattice.counts[0]; i++, point.x += lattice.spacing)
      if (shares[i] > 0 && shares[i] < 1)
        neap_geometry_distance_adjoint(gradient, NULL, base, point.at,
                                       -dot(seed, minus(point, center)) / (mass * lattice.spacing));
  }
}
