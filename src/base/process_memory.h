#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace millrace {

// Empty without /proc.
std::optional<std::size_t> resident_bytes();

// The least memory limit of this process's control group and those above it, or SIZE_MAX.
std::size_t control_group_limit(const std::filesystem::path& root = "/");

// The lower of `ulimit -v` and `ulimit -d`, or SIZE_MAX.
std::size_t address_space_limit();

}  // namespace millrace
