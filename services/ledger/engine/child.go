package engine

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/ebitengine/purego"
)

const (
	configFile = "config.xml"
	usersFile  = "users.xml"

	serverConfig = `<clickhouse>
  <users_config>` + usersFile + `</users_config>
</clickhouse>
`
	// The engine's own session logs in as default, which can have no password, and so may do no
	// more than keep the listener open.
	usersConfig = `<clickhouse>
  <profiles><default/></profiles>
  <quotas><default/></quotas>
  <users>
    <default>
      <no_password/>
      <networks><ip>::1</ip><ip>127.0.0.1</ip></networks>
      <grants>
        <query>GRANT SYSTEM LISTEN ON *.*</query>
        <query>GRANT SELECT ON system.numbers</query>
      </grants>
    </default>
    <` + user + `>
      <password_sha256_hex>%x</password_sha256_hex>
      <networks><ip>127.0.0.1</ip></networks>
    </` + user + `>
  </users>
</clickhouse>
`
	// The second statement never ends, which keeps the listener alive.
	listen = "SYSTEM START LISTEN HTTP; SELECT sleep(1) FROM system.numbers SETTINGS max_block_size=1 FORMAT Null"
)

func writeConfig(dir, password string) error {
	return errors.Join(
		os.MkdirAll(dir, 0o700),
		os.WriteFile(filepath.Join(dir, configFile), []byte(serverConfig), 0o600),
		os.WriteFile(filepath.Join(dir, usersFile), fmt.Appendf(nil, usersConfig, sha256.Sum256([]byte(password))),
			0o600))
}

// Serve is the child process. Its arguments are those that follow ChildCommand. It ends the
// process when standard input closes, and returns only if the engine fails.
func Serve(args []string) error {
	if len(args) != 3 {
		return errors.New("expected a library, a directory and a port")
	}
	library, dir, port := args[0], args[1], args[2]
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // an error, too, means that the parent is gone
		os.Exit(0)
	}()

	handle, err := purego.Dlopen(library, purego.RTLD_NOW)
	if err != nil {
		return fmt.Errorf("load the engine: %w", err)
	}
	var (
		handleSignals func(enabled int32)
		query         func(argc int32, argv **byte) uintptr
		resultError   func(result uintptr) string
	)
	if err := errors.Join(
		bind(&handleSignals, handle, "chdb_set_signal_handlers_enabled"),
		bind(&query, handle, "chdb_query_cmdline"),
		bind(&resultError, handle, "chdb_result_error"),
	); err != nil {
		return err
	}
	handleSignals(0) // they are the Go runtime's

	var argv []*byte
	for _, arg := range []string{
		"clickhouse", "--path=" + filepath.Join(dir, "data"), "--config-file=" + filepath.Join(dir, configFile),
		"--listen_host=127.0.0.1", "--http_port=" + port, "--query=" + listen,
	} {
		argv = append(argv, &append([]byte(arg), 0)[0])
	}
	result := query(int32(len(argv)), &argv[0])
	runtime.KeepAlive(argv)
	return errors.New(resultError(result))
}

func bind[Func any](function *Func, handle uintptr, name string) error {
	symbol, err := purego.Dlsym(handle, name)
	if err != nil {
		return fmt.Errorf("the library is not a chDB that Ebb can use: %w", err)
	}
	purego.RegisterFunc(function, symbol)
	return nil
}
