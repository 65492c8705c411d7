// The JSON form of every report. Scripts rely on these names: add fields, but keep the old ones.
#pragma once

#include <string>

#include "reports.hpp"

namespace hoist::cli {

std::string json_of(const ConvertReport& report);
std::string json_of(const DevicesReport& report);
std::string json_of(const InspectReport& report);
std::string json_of(const PlanReport& report);
std::string json_of(const RouteReport& report);
std::string json_of(const RunReport& report);

}  // namespace hoist::cli
