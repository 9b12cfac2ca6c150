#pragma once

#include "core/values/dates.hpp"

namespace gridstream {

/// Where the sun stands at one time, as seen from the centre of the earth.
struct Sun {
  double sin_declination = 0;
  double cos_declination = 1;
  double hour_angle = 0;  ///< At Greenwich, in radians: 0 at true noon. A place adds its longitude.
  double irradiance = 0;  ///< In W/m2, on a surface that faces it.
};

/// The days since 1 January 00:00, with their fraction.
double days_into_year(Time time, Calendar calendar);

/// For a calendar whose years are not the real ones: the share of its own year that has passed. Else empty.
std::optional<double> share_of_own_year(Time time, Calendar calendar);

/// The place in the year as an angle, in radians, for a real year of 365.25 days.
double anemoi_year_angle(Time time, Calendar calendar);

/// By the series of ECMWF's earthkit-meteo, which anemoi's datasets are built with.
Sun anemoi_sun(Time time, Calendar calendar);

/// By the orbit of ECMWF's forecast model, which GraphCast follows, and a solar constant of 1361 W/m2.
Sun graphcast_sun(Time time, Calendar calendar);

}  // namespace gridstream
