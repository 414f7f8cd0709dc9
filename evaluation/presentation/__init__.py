"""The look that the report and the benchmark pages share: colours, number formats, figures and HTML."""
