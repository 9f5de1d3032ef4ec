package ledger_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery/warehouse"
	"github.com/ebb-scheduler/ebb/services/ledger/engine"
)

const (
	// strictConfig makes the engine check access as strictly as a server can.
	strictConfig = `<clickhouse>
  <users_config>users.xml</users_config>
  <access_control_improvements>
    <table_engines_require_grant>true</table_engines_require_grant>
    <select_from_system_db_requires_grant>true</select_from_system_db_requires_grant>
  </access_control_improvements>
</clickhouse>`
	usersConfig = `<clickhouse>
  <profiles><default/></profiles>
  <users>
    <default>
      <no_password/>
      <networks><ip>::1</ip><ip>127.0.0.1</ip></networks>
      <grants><query>GRANT SYSTEM LISTEN ON *.*</query><query>GRANT SELECT ON system.numbers</query></grants>
    </default>
    %s
  </users>
</clickhouse>`
	userConfig = `<%[1]s>
  <password>PASSWORD</password><networks><ip>127.0.0.1</ip></networks><grants>%[2]s</grants>
</%[1]s>`
)

// usersOf returns the configuration of the users that a script creates. The engine cannot store a user that is
// created with SQL, but its configuration takes the same GRANT statements.
func usersOf(script string) string {
	var users strings.Builder
	for _, user := range regexp.MustCompile(`(?m)^CREATE USER (\w+) `).FindAllStringSubmatch(script, -1) {
		var grants strings.Builder
		for _, grant := range regexp.MustCompile(`(?m)^(GRANT .*) TO `+user[1]+`;$`).FindAllStringSubmatch(script, -1) {
			fmt.Fprintf(&grants, "<query>%s</query>", grant[1])
		}
		fmt.Fprintf(&users, userConfig, user[1], grants.String())
	}
	return fmt.Sprintf(usersConfig, users.String())
}

// startStrictEngine returns a way to log in to a new engine that has the users of a script.
func startStrictEngine(t *testing.T, script string) (login func(user, database string) *warehouse.Warehouse) {
	dir := t.TempDir()
	must(0, os.WriteFile(filepath.Join(dir, "config.xml"), []byte(strictConfig), 0o600))
	must(0, os.WriteFile(filepath.Join(dir, "users.xml"), []byte(usersOf(script)), 0o600))
	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	address := listener.Addr().String()
	must(0, listener.Close())
	child := exec.CommandContext(t.Context(), must(os.Executable()), engine.ChildCommand,
		must(engine.Library(t.Context(), slog.Default())), dir, strings.TrimPrefix(address, "127.0.0.1:"))
	child.Stderr = t.Output()
	must(child.StdinPipe()) // it ends when its input closes
	must(0, child.Start())
	t.Cleanup(func() { _ = child.Wait() })

	login = func(user, database string) *warehouse.Warehouse {
		w := must(warehouse.Open(clickhouse.Options{
			Protocol: clickhouse.HTTP, Addr: []string{address},
			Auth: clickhouse.Auth{Username: user, Password: "PASSWORD", Database: database},
		}))
		t.Cleanup(func() { _ = w.Close() })
		return w
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for probe, ticks := login("ebb", "default"), time.Tick(50*time.Millisecond); probe.Conn.Ping(ctx) != nil; <-ticks {
		if ctx.Err() != nil {
			t.Fatal("the engine did not start")
		}
	}
	return login
}

// failOnDenial fails a test when the ledger logs that it lacks a grant, since the ledger itself would retry for ever.
type failOnDenial struct{ t *testing.T }

func (f failOnDenial) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "Not enough privileges") {
		f.t.Errorf("%s", line)
	}
	return f.t.Output().Write(line)
}

// runUntil runs the ledger service until a condition holds.
func (f *fixture) runUntil(condition func() bool) {
	defer f.run(slog.New(slog.NewTextHandler(failOnDenial{f.t}, nil)))()
	for ticks := time.Tick(20 * time.Millisecond); !condition(); <-ticks {
		if f.t.Failed() {
			f.t.FailNow()
		}
	}
}

func (f *fixture) whole() bool {
	mark, _ := f.Watermark(f.t.Context())
	return mark.Position == f.writer.Last()
}

func TestTheManualsGrantsAreEnough(t *testing.T) {
	t.Parallel()
	block := regexp.MustCompile("(?s)```sql\n(CREATE USER.*?;)\n```").
		FindStringSubmatch(string(must(os.ReadFile("../../docs/guides/operators/production.md"))))
	if block == nil {
		t.Fatal("the manual creates no user")
	}
	login := startStrictEngine(t, block[1])

	f := &fixture{t: t, Warehouse: login("ebb", "ebb")}
	f.newLog()
	f.commitAtRandom()
	f.runUntil(f.whole) // which creates the database and the tables
	f.runUntil(func() bool {
		f.wantNoFindings()
		must(0, f.empty())
		return true
	})
	f.runUntil(f.whole)
	for statement := range strings.SplitSeq(block[1], ";\n") {
		f.exec("EXPLAIN AST " + statement) // which checks its syntax
	}
	if err := f.Conn.Exec(t.Context(), "CREATE TABLE other (n UInt8) ENGINE = MergeTree ORDER BY n"); err == nil {
		t.Error("the engine does not check the grants of table engines")
	}
	f.exec("RENAME TABLE IF EXISTS demand TO demand_before_20260131_220000") // as after a restore
	f.exec("RENAME TABLE IF EXISTS demand_before_20260131_220000 TO demand")

	f.Warehouse = login("ebb_reader", "ebb")
	f.agree(uint64(f.writer.Last()), january.Add(-time.Hour))
	for _, table := range must(f.tables()) {
		f.exec("SELECT * FROM " + table + " FINAL")
	}
	if err := f.Conn.Exec(t.Context(), "INSERT INTO watermark (position) VALUES (999)"); err == nil {
		t.Error("the reader can write the ledger")
	}
}

func (f *fixture) tables() (names []string, err error) {
	const query = "SELECT groupArray(name) FROM system.tables WHERE database = currentDatabase()"
	err = f.Conn.QueryRow(f.t.Context(), query).Scan(&names)
	return names, err
}
