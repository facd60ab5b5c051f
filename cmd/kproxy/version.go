package main

import (
	"fmt"
	"io"
	"runtime"

	"github.com/spf13/cobra"

	"kproxy/internal/app"
)

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  kproxy version --json",
		Args:    cobra.NoArgs,
	}
	out := newOutput(cmd)
	cmd.RunE = action(func(*cobra.Command, []string) error {
		build := struct {
			Version  string `json:"version"`
			Go       string `json:"go"`
			Platform string `json:"platform"`
		}{app.Version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
		return out.print(build, func(w io.Writer) {
			fmt.Fprintf(w, "kproxy %s (%s, %s)\n", build.Version, build.Go, build.Platform)
		})
	})
	return cmd
}
