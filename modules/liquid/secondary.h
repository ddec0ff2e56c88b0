// Secondary particles: the flow moves them, and they leave it untouched.
#pragma once

#include "liquid/flow.h"

typedef enum { NEAP_SPRAY = 1, NEAP_FOAM, NEAP_BUBBLE } NeapSecondaryKind;

// Columns that have no other owner.
typedef struct {
  NeapTensor *position, *velocity;
  NeapTensor *radius; // [n], in metres
  NeapTensor *life;   // [n]: the seconds that it has left as foam or as a bubble. It has ended once that is 0
  NeapTensor *kind;   // [n], int64
} NeapSecondary;

// Gives each particle the kind of the place where it is, and moves it as that kind. Spray that meets a solid
// or the box ends. The flow is projected.
bool neap_flow_drift(NeapSecondary particles, const NeapFlow *flow, const double gravity[3], double dt);

// Of two drops of spray that touch, the larger takes the volume and momentum of both, and the other ends.
// They are in the list's order, whose cells are at least as wide as two that can touch.
bool neap_merge_spray(NeapSecondary particles, const NeapCellList *list);
