package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

// A format is a value of -o.
type format string

const (
	formatText  format = "text"
	formatJSON  format = "json"
	formatCSV   format = "csv"
	formatFOCUS format = "focus"
	formatHTML  format = "html"
)

func addFormatFlag(command *cobra.Command, into *format, more ...format) {
	names := append([]string{string(formatText), string(formatJSON)}, codec.Each(more, func(f format) string {
		return string(f)
	})...)
	choices := strings.Join(names, ", ")
	command.Flags().VarP(value(into, "FORMAT", names[0], func(text string) (format, error) {
		if !slices.Contains(names, text) {
			return "", errors.New("expected one of " + choices)
		}
		return format(text), nil
	}), "format", "o", "one of "+choices)
	completeFlag(command, "format", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
}

func addTargetFlags(command *cobra.Command, target *client.Target) {
	command.Flags().StringVar(&target.Server, "server", "",
		"the gateway's `URL` (default: EBB_SERVER, the last login, or a local ebb up)")
	command.Flags().StringVar(&target.Token, "token", "",
		"the API `TOKEN` (default: EBB_TOKEN, EBB_TOKEN_FILE, the token from ebb login, "+
			"or the token of a local ebb up)")
	command.Flags().StringVar(&target.TokenFile, "token-file", "",
		"a `FILE` that contains the token, so that the token does not appear in ps")
	command.MarkFlagsMutuallyExclusive("token", "token-file")
	command.Flags().StringVar(&target.CA, "ca-file", "",
		"a PEM `FILE` of certificate authorities to trust (default: EBB_CA_FILE, or the system's)")
	command.Flags().BoolVar(&target.Insecure, "insecure", false,
		"allow sending the token unencrypted to a non-loopback http:// server (or set EBB_INSECURE=1)")
}

// A remote is a cluster as one command sees it.
type remote struct {
	ebbv1.EbbServiceClient
	format format
	target client.Target
	display
}

// onCluster makes a command that talks to a cluster.
func onCluster(
	command *cobra.Command, run func(context.Context, *remote, []string) error, formats ...format,
) *cobra.Command {
	var target client.Target
	r := &remote{}
	command.Flags().SortFlags = false
	addFormatFlag(command, &r.format, formats...)
	addTargetFlags(command, &target)
	addCompletions(command, &target)
	command.RunE = func(command *cobra.Command, args []string) error {
		return target.Use(func(api ebbv1.EbbServiceClient, resolved client.Target) error {
			r.EbbServiceClient, r.target = api, resolved
			return run(command.Context(), r, args)
		})
	}
	return command
}

// print writes a result: the message itself as JSON, or else as text.
func (r *remote) print(message proto.Message, text func(io.Writer) error) error {
	return r.write(message, "  ", text)
}

// printLine writes one of a series of results, whose JSON takes a line each.
func (r *remote) printLine(message proto.Message, text func(io.Writer) error) error {
	return r.write(message, "", text)
}

func (r *remote) write(message proto.Message, indent string, text func(io.Writer) error) error {
	if r.format != formatJSON {
		return r.draw(message, text)
	}
	data, err := codec.JSON.Marshal(message)
	if err != nil {
		return err
	}
	// protojson varies its spacing on purpose, which scripts should not have to bear.
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(json.RawMessage(data)); err != nil {
		return err
	}
	return r.draw(message, func(w io.Writer) error {
		_, err := io.WriteString(w, show.JSON(out.String()))
		return err
	})
}

// forEach makes a call for each argument, and prints a line for each result. One bad argument does
// not spare the rest.
func forEach[M proto.Message](
	ctx context.Context, r *remote, args []string, line func(M) string, call func(string) (M, error),
) error {
	code := 0
	for _, arg := range args {
		result, err := call(arg)
		if client.Unreachable(err) || errors.Is(ctx.Err(), context.Canceled) {
			return err
		}
		if err == nil {
			err = r.printLine(result, func(w io.Writer) error {
				_, err := fmt.Fprintln(w, line(result))
				return err
			})
		}
		code = max(code, report(err))
	}
	if code != 0 {
		return exitCode(code)
	}
	return nil
}

// receive hands each message of a stream to a function.
func receive[T any](stream grpc.ServerStreamingClient[T], err error, handle func(*T) error) error {
	for err == nil {
		var message *T
		message, err = stream.Recv()
		if err == nil {
			err = handle(message)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
