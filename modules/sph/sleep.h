// A level of detail in time (Goswami and Pajarola 2011): which particles a step needs.
#pragma once

#include "sph/sph.h"

// Particles are active within two cells, of two spacings each, of one that has not been calm for long, or of
// a box in `stirring`: [n, 2, dim], the low and high corners. A cell further they are semi-active, and beyond
// that passive. `rows` lists, from 1, those that are not passive and a cell's depth of those that are.
// `sleep` has their classes, as in layout.h.
bool neap_sph_wake(NeapTensor *rows, NeapTensor *sleep, const NeapSphSetting *setting,
                   const NeapTensor *position, const NeapTensor *calm, const NeapTensor *stirring);
