find_package(GTest REQUIRED)
include(GoogleTest)

# One program per layer: tests/unit/LAYER becomes LAYER_test.
foreach(layer base types sql functions plan state engine formats connectors job)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS unit/${layer}/*.cc)
  if(NOT sources)
    continue()
  endif()
  add_executable(${layer}_test ${sources})
  set_target_properties(${layer}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_include_directories(${layer}_test PRIVATE unit)
  # Optimising test bodies would cost more build time than it saves.
  target_compile_options(${layer}_test PRIVATE -O0)
  target_link_libraries(${layer}_test PRIVATE millrace_${layer} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${layer}_test DISCOVERY_MODE PRE_TEST WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

target_link_libraries(connectors_test PRIVATE rdkafka)

# Takes the place of libodpic in the end-to-end tests, which put its folder on LD_LIBRARY_PATH.
add_library(odpic_stand_in SHARED odpic_stand_in/odpic_stand_in.cc)
set_target_properties(odpic_stand_in PROPERTIES
  OUTPUT_NAME odpic SOVERSION 4 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/odpic_stand_in)
target_link_libraries(odpic_stand_in PRIVATE odpic_header)

# Preloaded into the program by end-to-end tests, to fill its disk and step its clock.
add_library(machine_faults SHARED machine_faults/machine_faults.cc)
set_target_properties(machine_faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_subdirectory(simulation)
add_subdirectory(fuzz)
