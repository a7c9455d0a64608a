"""SemTK: nodegroups, import specs, configuration files and the generator protocol."""
