#pragma once

#include <string_view>

// The files of this folder, embedded by the build.

namespace ratewell::pages {

extern const std::string_view dashboard;
extern const std::string_view page_css;
extern const std::string_view page_js;
extern const std::string_view charts_js;
extern const std::string_view dashboard_js;
extern const std::string_view subjects_js;

/// With its style and scripts inside it, and {{summary}} where its data goes.
extern const std::string_view report;

}  // namespace ratewell::pages
