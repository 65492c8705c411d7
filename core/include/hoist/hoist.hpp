// The whole C++ API. Start reading at runtime.hpp.
#pragma once

#include "hoist/buffer.hpp"
#include "hoist/cast.hpp"
#include "hoist/checkpoint.hpp"
#include "hoist/config.hpp"
#include "hoist/device.hpp"
#include "hoist/device_info.hpp"
#include "hoist/dtype.hpp"
#include "hoist/error.hpp"
#include "hoist/kernel.hpp"
#include "hoist/model.hpp"
#include "hoist/operation.hpp"
#include "hoist/plan.hpp"
#include "hoist/runtime.hpp"
#include "hoist/stream.hpp"
#include "hoist/text.hpp"
#include "hoist/units.hpp"
