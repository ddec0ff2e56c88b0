// Moist air. Temperatures are in °C, pressures in Pa, and amounts of water in kg for each kg of air.
#pragma once

#include <math.h>

#define NEAP_GRAVITY 9.81      // m/s²
#define NEAP_AIR_HEAT 1005.0   // J/(kg K), at constant pressure
#define NEAP_AIR_GAS 287.04    // J/(kg K), of dry air
#define NEAP_LATENT_HEAT 2.5e6 // J/kg, of condensing
#define NEAP_ZERO_CELSIUS 273.15

// Over liquid water, by Bolton (1980), equation 10.
static inline double neap_saturation_pressure(double temperature) {
  temperature = fmax(temperature, -200);
  return 611.2 * exp(17.67 * temperature / (temperature + 243.5));
}

// The vapour in air of which it has this partial pressure.
static inline double neap_vapour_share(double partial, double pressure) {
  partial = fmin(partial, pressure);
  return 0.622 * partial / (pressure - 0.378 * partial);
}

static inline double neap_saturation(double temperature, double pressure) {
  return neap_vapour_share(neap_saturation_pressure(temperature), pressure);
}

// In kg/m³. Vapour lightens air, and droplets weigh it down.
static inline double neap_air_density(double temperature, double pressure, double vapour, double liquid) {
  return pressure / (NEAP_AIR_GAS * (temperature + NEAP_ZERO_CELSIUS) * (1 + 0.608 * vapour - liquid));
}
