add_executable(example_login login.cpp)
ratewell_configure(example_login)
target_link_libraries(example_login PRIVATE ratewell::ratewell)
