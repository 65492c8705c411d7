// All that the driver doubles share. Each links a private copy, and defines `profile`.
#pragma once

#include "engine/kernels.hpp"
#include "engine/ledger.hpp"
#include "engine/memory.hpp"
#include "engine/queue.hpp"
#include "engine/settings.hpp"
