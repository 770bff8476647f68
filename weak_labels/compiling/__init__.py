"""From a paper's bytes to a PDF in which TeX has marked who owns each drop of ink."""
