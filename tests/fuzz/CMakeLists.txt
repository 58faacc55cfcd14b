add_executable(fuzz formats.cc mysql.cc oracle.cc postgres.cc sql.cc support.cc targets.cc)
set_target_properties(fuzz PROPERTIES OUTPUT_NAME run_fuzzer)

if(NOT MILLRACE_LIBFUZZER)
  target_compile_options(fuzz PRIVATE -O0)
  target_sources(fuzz PRIVATE replay_main.cc)
  target_link_libraries(fuzz PRIVATE millrace_connectors)
  file(GLOB targets RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/seeds CONFIGURE_DEPENDS seeds/*)
  foreach(target ${targets})
    add_test(NAME FuzzSeeds.${target} COMMAND fuzz ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${target})
    set_tests_properties(FuzzSeeds.${target} PROPERTIES ENVIRONMENT MILLRACE_FUZZ_TARGET=${target})
  endforeach()
  return()
endif()

# Only what the targets reach, which is under half of the program.
set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB_RECURSE parsers CONFIGURE_DEPENDS ${src}/base/*.cc ${src}/types/*.cc ${src}/sql/*.cc
     ${src}/functions/*.cc ${src}/plan/*.cc ${src}/formats/*.cc ${src}/connectors/database/*.cc)
foreach(name mysql/binary_json mysql/charset mysql/column_type mysql/compression
             mysql/connection mysql/geometry
             mysql/log_parser mysql/log_position mysql/logged_value mysql/row_event
             mysql/sql_tokens mysql/statement mysql/value_decoder
             oracle/column oracle/ddl oracle/redo_parser
             postgres/change_decoder postgres/column_type postgres/copy_text postgres/row_encoder
             postgres/value_decoder)
  list(APPEND parsers ${src}/connectors/${name}.cc)
endforeach()
add_library(fuzzed STATIC ${parsers} ${src}/engine/row_image.cc)
target_include_directories(fuzzed PUBLIC ${src})
target_precompile_headers(fuzzed PUBLIC <algorithm> <chrono> <functional> <map> <memory> <optional>
                          <set> <span> <string> <unordered_map> <variant> <vector> <fmt/core.h>)
target_link_libraries(fuzzed PUBLIC fmt::fmt spdlog::spdlog absl::strings absl::time
  absl::flat_hash_map simdjson::simdjson CURL::libcurl OpenSSL::SSL PostgreSQL::PostgreSQL ZLIB::ZLIB
  PkgConfig::gmp PkgConfig::icu PkgConfig::mariadb PkgConfig::pcre2 PkgConfig::re2 PkgConfig::snappy
  PkgConfig::xxhash PkgConfig::zstd)
target_link_libraries(fuzz PRIVATE fuzzed)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
