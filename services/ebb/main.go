// Ebb schedules a shared GPU cluster. This one program is its services, its agent, its simulator
// and its command line.
package main

import (
	"os"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
