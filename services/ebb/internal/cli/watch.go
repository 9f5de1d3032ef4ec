package cli

import (
	"bytes"
	"context"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"google.golang.org/protobuf/proto"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

const watchEvery = time.Second

// A display is how a command that shows the cluster uses standard output.
type display struct {
	wide, watch bool
	last        proto.Message // that was shown while watching
}

// watchable makes a command that shows something, once or again and again.
func watchable(command *cobra.Command, run func(context.Context, *remote, []string) error) *cobra.Command {
	var d display
	command.Flags().BoolVarP(&d.watch, "watch", "w", false, "keep updating the output until you press Ctrl-C")
	command.Flags().BoolVar(&d.wide, "wide", false, "do not shorten or hide columns to fit the terminal")
	return onCluster(command, func(ctx context.Context, r *remote, args []string) error {
		r.display = d
		if !d.watch {
			return run(ctx, r, args)
		}
		return client.Persist(ctx, func() error {
			for ; ctx.Err() == nil; client.Sleep(ctx, watchEvery) {
				if err := run(ctx, r, args); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	})
}

// draw writes a message's text. While watching, it replaces the last on a terminal, and elsewhere
// follows it if the message has changed.
func (d *display) draw(message proto.Message, text func(io.Writer) error) error {
	width, height, err := term.GetSize(int(os.Stdout.Fd()))
	terminal := err == nil && width > 0 && height > 0
	fitted := func(w io.Writer) io.Writer {
		if terminal && !d.wide {
			return show.Screen{Writer: w, Width: width}
		}
		return w
	}
	switch {
	case !d.watch:
		return text(fitted(os.Stdout))
	case !terminal && proto.Equal(message, d.last):
		return nil
	case !terminal:
		d.last = message
		return text(os.Stdout)
	}
	var frame bytes.Buffer
	if err := text(fitted(&frame)); err != nil {
		return err
	}
	_, err = os.Stdout.Write(repaint(frame.String(), width, height))
	return err
}

// repaint draws as many rows as fit over what is on the screen, which flickers less than clearing it.
// It breaks long lines itself, since a frame that scrolled would lose its top.
func repaint(frame string, width, height int) []byte {
	const home, clearLine, clearBelow = "\x1b[H", "\x1b[K", "\x1b[J"
	var rows []string
	for line := range strings.Lines(frame) {
		runes := []rune(strings.TrimSuffix(line, "\n"))
		for ; len(runes) > width; runes = runes[width:] {
			rows = append(rows, clearLine+string(runes[:width])+"\n")
		}
		rows = append(rows, clearLine+string(runes)+"\n")
	}
	if len(rows) >= height {
		rows = append(rows[:height-1], clearLine+"…")
	}
	return []byte(home + strings.Join(rows, "") + clearBelow)
}
