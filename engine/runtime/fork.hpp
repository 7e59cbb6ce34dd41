#pragma once

namespace fascicle::engine {

/// How many forks lie between the process that loaded the library and this one. Unlike getpid, it is no system call.
[[nodiscard]] int fork_depth();

}  // namespace fascicle::engine
