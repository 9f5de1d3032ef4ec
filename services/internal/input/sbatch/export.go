package sbatch

import (
	"strings"
	"unicode/utf8"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
)

var (
	variableName = lazy.Regexp(`^[A-Za-z_]\w{0,254}$`)
	// leftBehind matches credentials for Ebb, what Ebb sets on the node, and what describes the submitter's session.
	leftBehind = lazy.Regexp(`^(?:(?:EBB|SLURM|SLURMD|SBATCH|PET|TORCHELASTIC|SSH|XDG_SESSION|DBUS)_.*` +
		`|(?:CUDA|NVIDIA)_VISIBLE_DEVICES|CUDA_DEVICE_ORDER|MASTER_(?:ADDR|PORT)|(?:LOCAL_|NODE_|GROUP_)?RANK|(?:LOCAL_)?WORLD_SIZE` +
		`|HOME|USER|LOGNAME|SHELL|HOSTNAME|PWD|OLDPWD|SHLVL|_|TMPDIR|DISPLAY|XDG_RUNTIME_DIR)$`)
)

// Exported returns those of a process's variables that --export=ALL takes along.
func Exported(environ []string) map[string]string {
	env := map[string]string{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if variableName.MatchString(name) && !leftBehind.MatchString(name) && utf8.ValidString(value) {
			env[name] = value
		}
	}
	return env
}
