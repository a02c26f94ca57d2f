package runner

import "runtime/debug"

// version is set by `make dist`.
var version string //nolint:gochecknoglobals // the linker sets it

// Version is eksdrill's own, also when it is a library of the running program.
func Version() string {
	const module = "github.com/eksdrill/eksdrill"
	info, ok := debug.ReadBuildInfo()
	if version != "" || !ok {
		return version
	}
	for _, dependency := range info.Deps {
		if dependency.Path == module {
			return dependency.Version
		}
	}
	return info.Main.Version
}
