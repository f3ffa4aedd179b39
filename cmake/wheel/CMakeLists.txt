# Gives scikit-build-core the programs of the build tree BUILT, so that they are not compiled again.
cmake_minimum_required(VERSION 3.25)
project(priorstream_built LANGUAGES NONE)
install(SCRIPT ${BUILT}/cmake_install.cmake COMPONENT wheel)
