package agent

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ebb-scheduler/ebb/services/agent/internal/account"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
)

// What Users has unless the operator says otherwise.
const (
	DefaultPath       = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	DefaultScratchDir = "/var/tmp"
)

// inherited is all that a job sees of the environment of an agent without Users.
var inherited = []string{"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "TZ", "TMPDIR", "LD_LIBRARY_PATH"}

// Users says how a node runs each job as its submitter's Unix user.
type Users struct {
	Default    string // the Unix user of those who have none; if empty, their jobs are refused
	AllowRoot  bool
	Path       string   // the PATH of a job that sets none
	PassEnv    []string // the variables of the agent that jobs get
	ScratchDir string
}

// A login is what a worker has from its user.
type login struct {
	user    *account.Account // nil for the agent's own
	env     map[string]string
	scratch string
}

func (l login) noticeFile() workerdir.NoticeFile { return workerdir.NoticeBeside(l.scratch) }

// admit checks that the agent can keep what is its own from the users, and says how jobs will run.
func (a *Agent) admit(users *Users) (err error) {
	if users == nil {
		a.scratchDir, err = filepath.Abs(ownScratchDir())
		return err
	}
	a.users, a.accounts = new(*users), account.NewDirectory(account.Lookup)
	if a.scratchDir, err = filepath.Abs(users.ScratchDir); err != nil {
		return err
	}
	if users.Default != "" {
		if _, err := users.allow(account.Lookup(users.Default)); err != nil {
			return refusal.Invalid.Errorf("--default-user: %v", err)
		}
	}
	if os.Geteuid() != 0 {
		a.logger.Warn("the agent is not root, so it runs only its own Unix user's jobs, which can lift their limits")
		return nil
	}
	if info, err := os.Stat(users.ScratchDir); err != nil || !info.IsDir() {
		return refusal.Invalid.Errorf("--scratch-dir is %q, which is not a directory", users.ScratchDir)
	}
	if info, err := os.Stat(string(a.root)); err != nil || info.Mode()&0o022 != 0 {
		return refusal.Invalid.Errorf("users other than root can change %s; give the agent a data directory of its own", a.root)
	}
	if err := cmp.Or(rootsAlone(string(a.root)), rootsAlone(a.scratchDir)); err != nil {
		return err
	}
	a.logger.Info("jobs run as their submitters' Unix users", "default_user", users.Default, "allow_root", users.AllowRoot)
	return nil
}

// ownScratchDir returns where scratch directories go on a node without Users.
func ownScratchDir() string {
	if os.Getenv("TMPDIR") == "" && unix.Access(DefaultScratchDir, unix.W_OK) == nil {
		return DefaultScratchDir
	}
	return os.TempDir()
}

// rootsAlone checks that nobody but root can swap a directory, or what root keeps in it, for another.
func rootsAlone(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	isLink, open := info.Mode()&os.ModeSymlink != 0, info.Mode()&0o022 != 0 && info.Mode()&os.ModeSticky == 0
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || stat.Uid != 0 || (open && !isLink) {
		return refusal.Invalid.Errorf("users other than root can change %s, so a job could tamper with what the agent keeps under it; choose a place such as /var/lib/ebb", path)
	}
	if isLink {
		target, err := filepath.EvalSymlinks(path)
		if err != nil {
			return err
		}
		if err := rootsAlone(target); err != nil {
			return err
		}
	}
	if parent := filepath.Dir(path); parent != path {
		return rootsAlone(parent)
	}
	return nil
}

// awaitsAccount reports whether a launch must wait for its Unix user to be looked up.
func (a *Agent) awaitsAccount(unixUser string) bool {
	if a.users == nil {
		return false
	}
	name := cmp.Or(unixUser, a.users.Default)
	return name != "" && !a.accounts.Settled(name)
}

func (a *Agent) login(dir workerdir.Dir, submitter, unixUser string) (l login, err error) {
	if a.users == nil {
		l.env = variables(inherited)
		return l.withScratch(dir, a.scratchDir)
	}
	name := cmp.Or(unixUser, a.users.Default)
	if name == "" {
		return l, fmt.Errorf("%q has no Unix user; give them one under users: in cluster.yaml, or start the agent with --default-user", submitter)
	}
	user, err := a.users.allow(a.accounts.Find(name))
	if err != nil {
		return l, err
	}
	if os.Geteuid() == 0 {
		l.user = user
	}
	l.env = variables(a.users.PassEnv)
	l.env["PATH"] = a.users.Path
	maps.Copy(l.env, user.Environment())
	return l.withScratch(dir, a.scratchDir)
}

func (l login) withScratch(dir workerdir.Dir, scratchDir string) (_ login, err error) {
	if l.scratch, err = dir.MakeScratch(l.user, scratchDir); err != nil {
		return l, fmt.Errorf("make its scratch directory: %w", err)
	}
	return l, nil
}

// allow passes on the outcome of a lookup, if this agent may and can run that user's jobs.
func (u *Users) allow(user *account.Account, err error) (*account.Account, error) {
	switch self := os.Geteuid(); {
	case err != nil:
		return nil, err
	case user.UID == 0 && !u.AllowRoot:
		return nil, fmt.Errorf("the Unix user %q has uid 0; choose another, or start the agent with --allow-root", user.Name)
	case self != 0 && user.UID != self:
		return nil, fmt.Errorf("the agent is not root, so it cannot run jobs as the Unix user %q; start it as root", user.Name)
	}
	return user, nil
}

func variables(names []string) map[string]string {
	env := map[string]string{}
	for _, name := range names {
		if value, set := os.LookupEnv(name); set {
			env[name] = value
		}
	}
	return env
}
