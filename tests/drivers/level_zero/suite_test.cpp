// The backend suite, on an old driver beneath the real loader and on a current one.
#include "drivers/suite.hpp"

#include <level_zero/ze_api.h>

#include "drivers/level_zero/environment.hpp"

namespace hoist::drivers {
namespace {

const std::vector<std::string> skips{"call_", "copy_reaches", "follow_spans", "register_"};

const bool beneath_loader_added = add_suite({.label = "XpuBeneathTheLoaderSuite",
                                             .plugin = "xpu",
                                             .options = {{"library", LEVEL_ZERO_LOADER}},
                                             .skips = skips,
                                             .double_file = LEVEL_ZERO_DOUBLE_FILE,
                                             .double_settings = "api=1.4",
                                             .lost_code = ZE_RESULT_ERROR_DEVICE_LOST,
                                             .prepare = [] { prepare_level_zero(true); }});

const bool current_added = add_suite({.label = "XpuOnACurrentDriverSuite",
                                      .plugin = "xpu",
                                      .options = {{"library", LEVEL_ZERO_DOUBLE_FILE}},
                                      .skips = skips,
                                      .double_file = LEVEL_ZERO_DOUBLE_FILE,
                                      .double_settings = "loss=reported",
                                      .lost_code = ZE_RESULT_ERROR_DEVICE_LOST,
                                      .prepare = [] { prepare_level_zero(false); }});

}  // namespace
}  // namespace hoist::drivers
