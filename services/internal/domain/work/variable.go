package work

import "github.com/ebb-scheduler/ebb/services/internal/domain/lazy"

var variableName = lazy.Regexp(`^(?:[A-Za-z_]\w{0,254}|BASH_FUNC_[\w.:+@-]{1,240}(?:%%|\(\)))$`)

// IsVariableName reports whether a job may have a variable of that name. Bash passes an exported function, such as
// module, as a variable named BASH_FUNC_module%%.
func IsVariableName(name string) bool { return variableName().MatchString(name) }
