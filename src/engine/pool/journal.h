// What a supervisor keeps in order to restore a new R: packages, shipments and setup code.
#pragma once

#include <algorithm>
#include <deque>
#include <list>
#include <string>
#include <vector>

#include "protocol/request.h"

namespace rmpipp {

class Journal {
 public:
  void set_packages(std::vector<std::string> packages) { packages_ = std::move(packages); }

  void add(const Task& task) {
    if (task.order.kind == CommandKind::ship) remove(task.order.name);
    if (!task.problem.empty()) return;
    Task& kept = tasks_.emplace_back(task);
    kept.command_id = CommandId{};
    kept.order.replay = true;
  }

  void remove(const std::string& name) {
    tasks_.remove_if(
        [&name](const Task& task) { return is_shipment(task) && task.order.name == name; });
  }

  [[nodiscard]] const Payload* shipment(const std::string& name) const {
    for (const Task& task : tasks_) {
      if (is_shipment(task) && task.order.name == name) return &task.payload;
    }
    return nullptr;
  }

  // Setup code finds every object, and what was shipped after it overrides what it assigned.
  [[nodiscard]] std::deque<Task> replay(const Limits& limits) const {
    std::deque<Task> tasks(1);
    tasks[0].order = {CommandKind::restore, "restoring packages", {}, limits, true, packages_};
    std::copy_if(tasks_.begin(), tasks_.end(), std::back_inserter(tasks), is_shipment);
    tasks.insert(tasks.end(), std::find_if_not(tasks_.begin(), tasks_.end(), is_shipment),
                 tasks_.end());
    for (Task& task : tasks) task.order.limits = limits;
    return tasks;
  }

 private:
  static bool is_shipment(const Task& task) { return task.order.is_shipment(); }

  std::vector<std::string> packages_;
  std::list<Task> tasks_;
};

}  // namespace rmpipp
