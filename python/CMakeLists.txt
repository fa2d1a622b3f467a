# The extension of the `tutti` package. In a wheel and in a build tree alike, the package holds bin, include and lib.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB sources CONFIGURE_DEPENDS core/*.c)
Python_add_library(tutti_python MODULE ${sources})
target_compile_definitions(tutti_python PRIVATE Py_LIMITED_API=0x030B0000 PY_SSIZE_T_CLEAN)
target_compile_options(tutti_python PRIVATE -fno-plt)
target_link_libraries(tutti_python PRIVATE tutti)
set(package ${CMAKE_CURRENT_BINARY_DIR}/tutti)
set_target_properties(tutti_python PROPERTIES
    OUTPUT_NAME _core SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib
    C_VISIBILITY_PRESET hidden INTERPROCEDURAL_OPTIMIZATION ${TUTTI_LTO})

if(SKBUILD)
    # A wheel holds no symbolic links, so its library has a single name.
    set_property(TARGET tutti PROPERTY VERSION)
    set_property(TARGET tutti PROPERTY SOVERSION)
    install(TARGETS tutti_python DESTINATION .)
    install(FILES tutti_torch_hook.py DESTINATION ${SKBUILD_PLATLIB_DIR})
    return()
endif()

# With this folder of the build tree on PYTHONPATH, the package imports without being installed.
file(MAKE_DIRECTORY ${package})
file(GLOB parts CONFIGURE_DEPENDS *.py tutti/*)
list(FILTER parts EXCLUDE REGEX "/__pycache__$")
foreach(part ${parts})
    file(RELATIVE_PATH name ${CMAKE_CURRENT_SOURCE_DIR} ${part})
    file(CREATE_LINK ${part} ${CMAKE_CURRENT_BINARY_DIR}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${package}/include SYMBOLIC)
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
file(CREATE_LINK ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${package}/lib SYMBOLIC)
