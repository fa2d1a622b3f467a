# CPack runs this on the staged files. Debian's zsh looks for a package's completion in a folder of its own.
set(zsh ${CPACK_TEMPORARY_DIRECTORY}/usr/share/zsh)
if(CPACK_GENERATOR STREQUAL DEB)
    file(RENAME ${zsh}/site-functions ${zsh}/vendor-completions)
endif()
