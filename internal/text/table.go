package text

import (
	"io"
	"slices"
	"strings"

	"github.com/clipperhouse/displaywidth"
)

const (
	tableWidth = 80
	columnGap  = 2
)

// Table writes aligned columns that fit 80 terminal columns, cutting the widest
// until they do. Cells go through Line. The header may be nil.
func Table(w io.Writer, header []string, rows [][]string) error {
	if header != nil {
		rows = append([][]string{header}, rows...)
	}
	widths := columnWidths(rows)
	var table strings.Builder
	for _, row := range rows {
		var line string
		for i, cell := range row {
			cell = Line(cell, widths[i])
			line += cell + strings.Repeat(" ", widths[i]+columnGap-displaywidth.String(cell))
		}
		table.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	_, err := io.WriteString(w, table.String())
	return err
}

func columnWidths(rows [][]string) []int {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 1)
			}
			widths[i] = max(widths[i], displaywidth.String(Line(cell, tableWidth)))
		}
	}
	total := -columnGap
	for _, width := range widths {
		total += width + columnGap
	}
	for ; total > tableWidth && slices.Max(widths) > 1; total-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	return widths
}
