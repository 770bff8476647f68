"""Makes up documents for LibreOffice Writer and Impress, as flat OpenDocument XML."""
