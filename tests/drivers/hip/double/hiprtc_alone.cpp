#include "engine/settings.hpp"

hoist::drivers::Profile hoist::drivers::profile() { return {"HIPRTC_DOUBLE", {}}; }
