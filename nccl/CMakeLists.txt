# libnccl.so.2 and its header lie in folders of their own, so that no program gets them without asking.
include(GNUInstallDirs)
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tutti_nccl SHARED ${sources})
target_include_directories(tutti_nccl PUBLIC include)
target_link_libraries(tutti_nccl PRIVATE tutti Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(tutti_nccl PRIVATE -fno-plt)
# Tutti's threads and a fork call back into it, so it outlives any dlclose().
target_link_options(tutti_nccl PRIVATE LINKER:-z,nodelete)
set_target_properties(tutti_nccl PROPERTIES
    OUTPUT_NAME nccl SOVERSION 2 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tutti/nccl
    C_VISIBILITY_PRESET hidden INTERPROCEDURAL_OPTIMIZATION ${TUTTI_LTO} INSTALL_RPATH $ORIGIN/../..)

install(TARGETS tutti_nccl LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/tutti/nccl)
install(FILES include/nccl.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/tutti/nccl)
