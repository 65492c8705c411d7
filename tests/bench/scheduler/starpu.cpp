#include <starpu.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <vector>

#include "scheduler/graphs.hpp"

namespace hoist::bench {

StarPu::StarPu(const std::string& policy) {
  starpu_conf conf{};
  starpu_conf_init(&conf);
  conf.sched_policy_name = policy.c_str();
  conf.ncuda = conf.nopencl = 0;
  conf.global_sched_ctx_min_priority = 0;
  conf.global_sched_ctx_max_priority = 255;
  if (starpu_init(&conf) != 0) throw std::runtime_error("StarPU does not start");
  lowest_priority_ = std::max(starpu_sched_get_min_priority(), 0);
  highest_priority_ = std::min(starpu_sched_get_max_priority(), 255);
}

StarPu::~StarPu() { starpu_shutdown(); }

Seconds StarPu::run(Pattern pattern, std::size_t count) const {
  starpu_codelet empty{};
  starpu_codelet_init(&empty);
  empty.cpu_funcs[0] = [](void**, void*) {};

  std::vector<starpu_task*> kept;  // for as long as others may be declared to follow them
  kept.reserve(count);
  const Seconds time = time_of([&] {
    for (std::size_t i = 0; i < count; ++i) {
      starpu_task* task = starpu_task_create();
      task->cl = &empty;
      if (pattern == Pattern::independent) {
        task->priority =
            lowest_priority_ + priority_of(i) % (highest_priority_ - lowest_priority_ + 1);
      } else {
        task->destroy = 0;
        kept.push_back(task);
        std::array<starpu_task*, 2> leaders{};
        unsigned found = 0;
        for_each_leader(pattern, i,
                        [&](std::size_t leader) { leaders.at(found++) = kept[leader]; });
        starpu_task_declare_deps_array(task, found, leaders.data());
      }
      if (starpu_task_submit(task) != 0) throw std::runtime_error("StarPU refuses a task");
    }
    starpu_task_wait_for_all();
  });
  for (starpu_task* task : kept) starpu_task_destroy(task);
  return time;
}

}  // namespace hoist::bench
