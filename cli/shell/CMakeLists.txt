# What a shell wants beside the command: completion, and a man page.
include(GNUInstallDirs)
install(FILES tutti.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME tutti)
install(FILES _tutti DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)

# The command writes its own page, so it must run here.
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_CROSSCOMPILING AND NOT TUTTI_SANITIZE)
    set(page ${PROJECT_BINARY_DIR}/tutti.1)
    add_custom_command(OUTPUT ${page} DEPENDS tutti_command manual.sh manual.awk VERBATIM
        COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/manual.sh $<TARGET_FILE:tutti_command> ${page})
    add_custom_target(manual ALL DEPENDS ${page})
    install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
