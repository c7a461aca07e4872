#pragma once

// The whole public API.

#include "ratewell/clock.hpp"
#include "ratewell/decision.hpp"
#include "ratewell/error.hpp"
#include "ratewell/limiter.hpp"
#include "ratewell/options.hpp"
#include "ratewell/override.hpp"
#include "ratewell/request.hpp"
#include "ratewell/reservation.hpp"
#include "ratewell/rules.hpp"
