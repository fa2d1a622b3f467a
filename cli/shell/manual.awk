# Turns `tutti --help`, each command's --help and `tutti info`, whose dashes are already escaped, into roff.

function text(line) {
    print (line ~ /^[.']/ ? "\\&" : "") line
}

function item(term, meaning) {
    print ".TP\n\\fB" term "\\fR"
    if (meaning != "")
        text(meaning)
}

examples && !/^  / { print ".EE\n.RE"; examples = 0 }
examples { text(substr($0, 3)); next }
/^Examples:/ { print ".PP\nExamples:\n.RS\n.EX"; examples = 1; next }

NR == 1 {
    print ".TH TUTTI 1 " date " \"" version "\"\n.nh\n.ad l"
    print ".SH NAME\ntutti \\- start, time and inspect jobs of collective communication"
    print ".SH SYNOPSIS\n" substr($0, 8) "\n.SH DESCRIPTION"
    fresh = 1
    next
}
/^Usage: / { print ".SH " toupper($2 " " $3) "\n\\fB" $2 " " $3 "\\fR" substr($0, length($1 $2 $3) + 3); in_command = 1; next }

/^Version  / { in_info = 1 }
/^Settings$/ { print ".SH ENVIRONMENT\nA job needs no setting. An empty value means the default."; next }
in_info && /^  TUTTI_/ { sub(/=? \((default|not set)\)$/, ""); item(substr($0, 3), ""); next }
in_info { if (sub(/^      /, "")) text($0); next }

/^$/ || (in_command && /\\-\\-(help|usage)  /) { next }
/^ [A-Z]/ { print ".SS \"" quoted(substr($0, 2, length($0) - 2)) "\""; next }
/^  / { sub(/^ +/, ""); match($0, /  +/); item(substr($0, 1, RSTART - 1), substr($0, RSTART + RLENGTH)); next }
{ if (!fresh) print ".PP"; fresh = 0; text($0) }

function quoted(line) {
    gsub(/"/, "\"\"", line)
    return line
}

END {
    print ".SH EXIT STATUS\n0 on success, 2 for a bad command line, and otherwise 1."
    print "\\fBrun\\fR and \\fBmpi\\fR end with their program's status, or with 126 or 127 if it cannot be started."
    print ".SH SEE ALSO\n\\fItutti.h\\fR states each function's contract."
    print "The manual is in \\fIshare/doc/tutti\\fR of the installation."
}
