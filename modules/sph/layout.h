// What the passes of SPH and their driver agree on. This is both C and OpenCL.
#pragma once

// The swarm's slots. A quad is three floats and one. Density is over the density at rest.
enum {
  POSITION, // and pressure, in Pa
  VELOCITY,
  MOTION, // IISPH: the velocity that the last pressures give, and its `moment`. WCSPH: acceleration, and the
          // neighbours' mean pressure
  MEMORY, // WCSPH: how far its two knees are moved, and nothing; and the shift of its density at rest
  STRIDE, // WCSPH: the steps between two findings of its force
  ACTIVITY, // one of the three below
  CALM,     // the seconds for which it has been
  DENSITY,
  SURFACE,  // the acceleration by surface tension
  GRADIENT, // of density; and the rate at which the solids' motion raises that
  FRICTION, // the solids' mean velocity; and the rate, per unit of viscosity, at which they impose it
  BODY,   // the part of GRADIENT from the nearest obstacle, a free one if it can; and its number from 1, or 0
  ARM,    // the offset from that obstacle's centre; and the distance to the nearest solid
  FREE,   // IISPH: the velocity without pressure. WCSPH: the correction of velocity, and its time
  SYSTEM, // IISPH: the inverse of the diagonal, the pressure before the last, that before the solve; and the
          // error to mend
  RESIDUAL,
  TALLY,  // for totals. It also holds the forces on obstacles
  TORQUE, // about their centres
  OBSTACLES,
  SAMPLES,
  FULLNESS, // two grids: see tension.h
  POTENTIAL,
  TWISTS // two quads for each obstacle, from 1: what it has gained in velocity and in spin since it was
         // placed
};

// A passive particle only lends its mass to its neighbours' density. A semi-active one has a pressure too.
enum { ACTIVE, SEMI_ACTIVE, PASSIVE };

// Strides divide this, so that all particles are due together once in so many steps.
enum { CYCLE = 6 };

// A grid's lines are padded to a multiple of this, and as many numbers lie before and after it.
enum { PADDING = 16 };

typedef struct {
  int dim, obstacles, first_free; // the free bodies come last among the obstacles
  float size[3], gravity[3];
  float spacing, radius;
  float weight, slope;          // the factors of the kernel and of its gradient
  float wall_cube, wall_fourth; // see `wall_term`
  float overlap;                // see `feel_sides`
  float density;                // at rest, in kg/m³
  float viscosity, damping;     // kinematic, and the numerical one, which walls do not feel
  float quenching;              // adds to those for each m/s at which two particles close

  // Surface tension
  float tension;      // the energy of a kilogram, for f = 1
  int cells[3], line; // of the grid; and the numbers in a line along x, with its padding
  int count;          // of the particles
  float per_cell[3];  // cells in a metre
  float share;        // of a cell, that a particle fills
  float lead;         // seconds: the pull is taken where the particles will be by then

  float dt, past_dt;
  int is_still; // whether the solids count as at rest

  // IISPH
  float mending, most_mended; // the share of a density error that a step takes away, and the most of it
  float stiffening;           // what free bodies add to the diagonal
  float gain, momentum; // of an iteration; `momentum` is also the share of pressure that a solve starts from

  // WCSPH
  float stiffness;          // Pa for a density of 2, at the full speed of sound
  float slopes[2];          // the same for strides of 3 and 2
  float knees[2], loads[2]; // the compressions and pressures at which those end
  float longest_stride;     // that viscosity allows
  float fading;             // per second, of the shift
  int phase;                // the steps of the cycle that have been taken, from 1; 0 before the first
  int is_whole;             // whether all particles are due
  int is_regional;

  float calm_speed;
} SphConstants;
